"""Shipped calibration recipes."""
