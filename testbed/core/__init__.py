"""Interfaces, settings, events and errors: what every other layer shares."""
