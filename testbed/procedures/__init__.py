"""What the commands do: one file for each, named after it."""
