"""What stands behind a bench: one class for each value of `backend`."""
