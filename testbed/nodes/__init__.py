"""The base station and the mobile, on any backend."""
