"""What is kept on disk: run folders and IQ recordings."""
