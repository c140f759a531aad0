"""Facts of ADI's Phaser and its ADF4159 synthesiser, which the drivers and the emulator share."""

from testbed.core.board_config import Board, Converter

PHASER_TX_PIN = "VCTRL_2"  # sends the LO to the transmit mixer
_ADF4159_RANGE_HZ = (0.5e9, 13e9)
# The Phaser's VCO is rated to 12.7 GHz, and ADI's own examples run it a little above that.
_PHASER_LO_RANGE_HZ = (10.5e9, 12.8e9)


def lo_range_hz(converter: Converter, board: Board) -> tuple[float, float]:
    """Return the LO frequencies at which an ADF4159 locks. Its chips' labels tell a Phaser."""
    low_hz, high_hz = (converter.lo_divider * each for each in _ADF4159_RANGE_HZ)
    is_phaser = {chip.label.upper() for chip in board.chips or ()} == {"BEAM0", "BEAM1"}
    vco_hz = converter.vco_range_hz or (_PHASER_LO_RANGE_HZ if is_phaser else (low_hz, high_hz))
    return max(low_hz, vco_hz[0]), min(high_hz, vco_hz[1])
