"""The closed loop that holds a link, and the schemes that compete in it."""
