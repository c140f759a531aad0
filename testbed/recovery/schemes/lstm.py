"""`lstm`."""

from testbed.recovery.schemes.sweep_lstm import SweepLstm


class Lstm(SweepLstm):
    """Probes the best-ranked pair, and ranks again after each miss."""
