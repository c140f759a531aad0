"""Tests that a plug-in must pass, for its author to run with pytest. Ours pass them too."""
