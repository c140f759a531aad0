"""The LSTM that ranks beam pairs, its training and its files."""
