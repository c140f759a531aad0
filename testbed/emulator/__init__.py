"""Boards on loopback ports and ptys, whose samples follow their latched registers."""
