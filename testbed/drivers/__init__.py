"""Drivers for real boards. Each reconnects, and sets its board up again, after any I/O error."""
