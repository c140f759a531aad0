"""Builds a bench from its file and runs procedures on it."""
