"""Builds the model that ships, from worlds that are drawn at random. See docs/lstm.md."""
