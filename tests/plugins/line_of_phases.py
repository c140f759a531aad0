"""The array driver that docs/hardware.md showed in release 0.3, which must work unchanged."""

import numpy as np
import serial

from testbed.core.errors import DeviceError


class LineOfPhases:
    def __init__(self, name, station, transmits, timeout_s):
        self.name, self.uri = name, station.board.uri
        self.port = serial.serial_for_url(self.uri, timeout=timeout_s)

    def identity(self):
        return {"origin": "measured", "serial": self.uri}

    def load(self, codebook):
        self.codebook = codebook

    def select(self, beam):
        self.apply(self.codebook[beam])

    def apply(self, weights):
        degrees = np.angle(weights, deg=True).round().astype(int) % 360
        self.send(" ".join(map(str, degrees)))
        return np.exp(1j * np.radians(degrees))

    def go_safe(self):
        self.send("off")

    def check(self):
        self.send("ping")

    def close(self):
        self.port.close()

    def send(self, text):
        """Return only once the board has acted, which this one shows by an echo."""
        self.port.write(text.encode() + b"\n")
        if self.port.readline().strip() != text.encode():
            raise DeviceError(f"{self.name}: no echo")
