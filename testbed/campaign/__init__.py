"""Grids of settings and seeds, run as trials that can be resumed."""
