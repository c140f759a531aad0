"""Shipped bench profiles."""
