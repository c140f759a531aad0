"""Plug-ins that drive the emulated boards, while looking like other makers' devices."""

from dataclasses import replace

import testbed
from testbed.drivers.ad936x import Ad936xReceiver, Ad936xTransmitter
from testbed.drivers.adar1000 import Adar1000Array


def _loopback(address):
    return f"ip:127.0.0.1:{address.removeprefix('port=')}"


class UpwardRadio(testbed.RadioDriver):
    """Its gains count upwards, its address is `port=N`, and it prints."""

    tx_gain_range_db = (0, 89)
    rx_gain_range_db = (20, 80)

    def __init__(self, name, station, transmits, timeout_s):
        super().__init__(name, station, transmits, timeout_s)
        radio = station.radio.model_copy(update={"uri": _loopback(station.radio.uri)})
        self._pluto = (Ad936xTransmitter if transmits else Ad936xReceiver)(name, radio, timeout_s)
        self._offset_db = 89 if transmits else 20
        self.close = self._pluto.close
        self.mute = self._pluto.mute

    @classmethod
    def libraries(cls):
        print("a banner, as makers' libraries print", flush=True)
        return {}

    @classmethod
    def address_problems(cls, station):
        if not (station.radio.uri or "").startswith("port="):
            yield testbed.Problem("radio.uri", station.radio.uri, "write it as port=N")

    def identity(self):
        return {"origin": "emulated", "serial": self._pluto.identity()["serial"]}

    def configure(self, settings):
        made = self._pluto.configure(replace(settings, gain_db=settings.gain_db - self._offset_db))
        return replace(made, gain_db=made.gain_db + self._offset_db)

    def transmit(self, samples):
        self._pluto.transmit(samples)

    def capture(self, count):
        return self._pluto.capture(count)


class SixteenBeams(testbed.Driver):
    """Stores the 16 beams of the uca8 profile's ring, and takes no others."""

    def __init__(self, name, station, transmits, timeout_s):
        super().__init__(name, station, transmits, timeout_s)
        self._chips = Adar1000Array(name, station, transmits, timeout_s)
        ring = testbed.load_bench("uca8")
        self._beams = testbed.Codebook.of(ring.bs.array, ring.signal.carrier_hz).weights
        self.close = self._chips.close
        self.go_safe = self._chips.go_safe
        self._is_loaded = False

    def identity(self):
        return {"origin": "emulated"}

    def beam_count(self):
        return len(self._beams)

    def select(self, beam):
        if not self._is_loaded:
            self._chips.load(self._beams)
            self._is_loaded = True
        self._chips.select(beam)


def sixteen_beams(*settings):
    """A function does not tell what kind of array it makes until it has made one."""
    return SixteenBeams(*settings)
