"""The recovery schemes that ship with the testbed, one to a file."""
