"""The RP2040 bridge: its own firmware, with emulated chips on its SPI pins."""

import runpy
import secrets
from functools import partial
from importlib.resources import files

from testbed.emulator.array_board import ArrayBoard

_SELECTS, _PINS = 4, ("pa_supply", "aux0", "aux1")


class BridgeFirmware:
    def __init__(self, board: ArrayBoard) -> None:
        self._board, self._serial = board, f"emulated{secrets.token_hex(4)}"
        self._firmware = runpy.run_path(str(files("testbed.firmware_cfg") / "rp2040" / "bridge.py"))
        self.power_on()

    def power_on(self) -> None:
        self._board.power_on()
        pins = [(name, partial(self._board.set_pin, name)) for name in _PINS]
        self._bridge = self._firmware["Bridge"](self._serial, _SELECTS, self._transfer, pins)
        self._unread = b""

    def opened(self) -> None:
        """An RP2040 does not restart on DTR."""

    def receive(self, data: bytes) -> bytes:
        *lines, rest = (self._unread + data).split(b"\n")
        self._unread = rest[: self._firmware["MAX_LINE"] + 1]
        return b"".join(self._bridge.answer(line) for line in lines)

    def _transfer(self, select: int, sent: bytes) -> int:
        line = self._board.lines.get(select)
        return line.frame(int.from_bytes(sent[:2]), sent[2]) if line else 0
