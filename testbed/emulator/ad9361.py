"""An AD936x transceiver's settings, as the kernel's `ad9361-phy` device takes and refuses them."""

from collections.abc import Callable
from functools import partial

from testbed.emulator.iio import (
    Attribute,
    Attributes,
    Channel,
    Device,
    constant,
    decimal,
    one_of,
    refuse,
    stored,
    switch,
    whole,
)

_GAIN_MODES = "manual fast_attack slow_attack hybrid"
_RX_PORTS, _TX_PORTS = "A_BALANCED B_BALANCED C_BALANCED", "A B"
_MAX_RATE_HZ, _MIN_RATE_HZ = 61_440_000, 2_083_333


class Transceiver:
    """It starts as a Pluto does: transmitting its LO at -10 dB, and receiving under AGC."""

    def __init__(self, paths: int, unlocked: bool) -> None:
        self.changes = 0
        self.paths = paths
        self.lo_range_hz = (70_000_000, 6_000_000_000) if unlocked else (325_000_000, 3_800_000_000)
        self.rx_lo_hz, self.tx_lo_hz = 2_400_000_000, 2_450_000_000
        self.rx_lo_off = self.tx_lo_off = False
        self.rate_hz, self.crystal_hz = 30_720_000, 40_000_000
        self.rx_bandwidth_hz = self.tx_bandwidth_hz = 18_000_000
        self.rx_port, self.tx_port = "A_BALANCED", "A"
        self.rx_gain_db, self.tx_gain_db = [71.0] * paths, [-10.0] * paths
        self.gain_mode = ["slow_attack"] * paths
        self.loopback = 0
        self.fir_on, self._fir_decimation = False, 0

    def rx_gain_range_db(self) -> tuple[int, int]:
        if self.rx_lo_hz < 1_300_000_000:
            return -1, 73
        return (-3, 71) if self.rx_lo_hz <= 4_000_000_000 else (-10, 62)

    def device(self, name: str) -> Device:
        channels = [self._lo("altvoltage0", "RX_LO", "rx"), self._lo("altvoltage1", "TX_LO", "tx")]
        for path in range(self.paths):
            channels.append(Channel(f"voltage{path}", False, self._rx_path(path)))
            channels.append(Channel(f"voltage{path}", True, self._tx_path(path)))
        fir_on = self._setting("fir_on", self._parse_fir_on, int)
        channels.append(Channel("out", False, {"voltage_filter_fir_en": fir_on}))
        channels.append(Channel("temp0", False, {"input": constant(38_596)}))
        attributes = {
            "filter_fir_config": Attribute(lambda: "FIR Rx: 128,4 Tx: 128,4", self._load_fir),
            "tx_path_rates": Attribute(self._path_rates),
            "xo_correction": self._setting(
                "crystal_hz", partial(whole, low=39_992_000, high=40_008_000)
            ),
            "xo_correction_available": constant("[39992000 1 40008000]"),
            "ensm_mode": stored("fdd"),
            "calib_mode": stored("auto"),
        }
        loopback = self._setting("loopback", partial(whole, low=0, high=2))
        return Device(name, channels, attributes, {"loopback": loopback})

    def _setting(
        self, field: str, parse: Callable[[str], object], show: Callable[..., object] = str
    ) -> Attribute:
        def write(text: str) -> None:
            setattr(self, field, parse(text))
            self.changes += 1

        return Attribute(lambda: show(getattr(self, field)), write)

    def _lo(self, id_: str, name: str, side: str) -> Channel:
        low, high = self.lo_range_hz
        attributes = {
            "frequency": self._setting(f"{side}_lo_hz", partial(whole, low=low, high=high)),
            "frequency_available": constant(f"[{low} 1 {high}]"),
            "powerdown": self._setting(f"{side}_lo_off", switch, int),
        }
        return Channel(id_, True, attributes, name)

    def _shared(self, side: str, max_bandwidth_hz: int, ports: str) -> Attributes:
        bandwidth = partial(whole, low=200_000, high=max_bandwidth_hz)
        return {
            "sampling_frequency": self._setting(
                "rate_hz", lambda text: whole(text, self._min_rate_hz(), _MAX_RATE_HZ)
            ),
            "sampling_frequency_available": Attribute(
                lambda: f"[{self._min_rate_hz()} 1 {_MAX_RATE_HZ}]"
            ),
            "rf_bandwidth": self._setting(f"{side}_bandwidth_hz", bandwidth),
            "rf_bandwidth_available": constant(f"[200000 1 {max_bandwidth_hz}]"),
            "rf_port_select": self._setting(f"{side}_port", partial(one_of, choices=ports)),
            "rf_port_select_available": constant(ports),
        }

    def _rx_path(self, path: int) -> Attributes:
        def set_gain(text: str) -> None:
            gain_db, (low, high) = int(decimal(text, "dB")), self.rx_gain_range_db()
            if self.gain_mode[path] == "manual":
                if not low <= gain_db <= high:
                    raise refuse()
                self.rx_gain_db[path] = gain_db

        def set_mode(text: str) -> None:
            self.gain_mode[path] = one_of(text, _GAIN_MODES)

        tracking = (
            "quadrature_tracking_en",
            "rf_dc_offset_tracking_en",
            "bb_dc_offset_tracking_en",
        )
        return self._shared("rx", 56_000_000, _RX_PORTS) | {
            "hardwaregain": Attribute(lambda: f"{self.rx_gain_db[path]:.6f} dB", set_gain),
            "hardwaregain_available": Attribute(
                lambda: "[{} 1 {}]".format(*self.rx_gain_range_db())
            ),
            "gain_control_mode": Attribute(lambda: self.gain_mode[path], set_mode),
            "gain_control_mode_available": constant(_GAIN_MODES),
            **{name: stored(1, lambda text: int(switch(text))) for name in tracking},
        }

    def _tx_path(self, path: int) -> Attributes:
        def set_gain(text: str) -> None:
            if not -89.75 <= (gain_db := decimal(text, "dB")) <= 0:
                raise refuse()
            self.tx_gain_db[path] = int(4 * gain_db) / 4
            self.changes += 1

        return self._shared("tx", 40_000_000, _TX_PORTS) | {
            "hardwaregain": Attribute(lambda: f"{self.tx_gain_db[path]:.6f} dB", set_gain),
            "hardwaregain_available": constant("[-89.750000 0.250000 0.000000]"),
        }

    def _min_rate_hz(self) -> int:
        return _MIN_RATE_HZ // (self._fir_decimation if self.fir_on else 1)

    def _load_fir(self, text: str) -> None:
        words = text.split()
        if "DEC" not in words[:-1]:
            raise refuse()
        self._fir_decimation = whole(words[words.index("DEC") + 1], 1, 4)

    def _parse_fir_on(self, text: str) -> bool:
        on = switch(text)
        if (on and not self._fir_decimation) or (not on and self.rate_hz < _MIN_RATE_HZ):
            raise refuse()
        return on

    def _path_rates(self) -> str:
        multiples = {"BBPLL": 32, "DAC": 8, "T2": 4, "T1": 2, "TF": 1, "TXSAMP": 1}
        return " ".join(f"{name}:{times * self.rate_hz}" for name, times in multiples.items())
