"""An AD936x transceiver's settings, as the kernel's `ad9361-phy` device takes and refuses them."""

import errno
from collections.abc import Callable
from functools import partial

from testbed.emulator.iio import (
    Attribute,
    Attributes,
    IioChannel,
    IioDevice,
    constant,
    one_of,
    parse_boolean,
    parse_decimal,
    parse_integer,
    refuse,
    stored,
)

_GAIN_MODES = "manual fast_attack slow_attack hybrid"
_RX_PORTS = "A_BALANCED B_BALANCED C_BALANCED"
_TX_PORTS = "A B"
_FDD_STATES = "sleep wait alert fdd pinctrl pinctrl_fdd_indep"
_TDD_STATES = "sleep wait alert rx tx pinctrl"
_STATE_READS = {"wait": "sleep", "pinctrl": "alert", "pinctrl_fdd_indep": "fdd"}
_MAX_RATE_HZ = 61_440_000
_MIN_RATE_HZ = 2_083_333


class Transceiver:
    """One AD936x chip. `changes` rises whenever a setting that shapes its signal is written.

    It starts as a Pluto does: transmitting its LO at -10 dB, and receiving under AGC. A stock one
    is an AD9363, and an unlocked one is driven as an AD9364 or AD9361.
    """

    def __init__(self, paths: int, unlocked: bool, locks_ports: bool) -> None:
        self.changes = 0
        self.paths = paths
        self._unlocked = unlocked
        self.crystal_hz = 40_000_000
        self.rx_port = "A_BALANCED"
        self.tx_port = "A"
        self.rx_port_is_locked = self.tx_port_is_locked = locks_ports
        self.refuses_present_port = False  # as some Plutos do
        self._starts_in_fdd = True
        self._initialise()

    def _initialise(self) -> None:
        self._states = _FDD_STATES if self._starts_in_fdd else _TDD_STATES
        self.state = "fdd" if self._starts_in_fdd else "rx"
        self.rx_lo_hz = 2_400_000_000
        self.tx_lo_hz = 2_450_000_000
        self.rx_lo_off = self.tx_lo_off = False
        self.rx_lo_is_external = self.tx_lo_is_external = False
        self.rate_hz = 30_720_000
        self.rx_bandwidth_hz = self.tx_bandwidth_hz = 18_000_000
        self.rx_gain_db = [71.0] * self.paths
        self.tx_gain_db = [-10.0] * self.paths
        self.gain_mode = ["slow_attack"] * self.paths
        self.tracks_rf_dc = self.tracks_baseband_dc = self.tracks_quadrature = True
        self.loopback = self.test_noise = self.test_tone = 0
        self.calibration = "auto"
        self.fir_on = False
        self._fir: dict[str, int] = {}

    @property
    def receives(self) -> bool:
        """Whether the receiver is on, has an LO, and listens to the port that the antenna is on."""
        has_lo = not (self.rx_lo_off or self.rx_lo_is_external)
        return has_lo and self.state in ("fdd", "rx") and self.rx_port == "A_BALANCED"

    @property
    def transmits(self) -> bool:
        """Whether the transmitter is on and has an LO."""
        return not (self.tx_lo_off or self.tx_lo_is_external) and self.state in ("fdd", "tx")

    def rx_gain_range_db(self) -> tuple[int, int]:
        """Return the lowest and highest RX gain, which depend on the band."""
        if self.rx_lo_hz < 1_300_000_000:
            return -1, 73
        return (-3, 71) if self.rx_lo_hz <= 4_000_000_000 else (-10, 62)

    def device(self, name: str, rssi_db: Callable[[int], float]) -> IioDevice:
        """Build the chip's IIO device. `rssi_db` gives the level on each receive path."""
        channels = [self._lo("altvoltage0", "RX_LO", "rx"), self._lo("altvoltage1", "TX_LO", "tx")]
        for path in range(self.paths):
            channels.append(IioChannel(f"voltage{path}", False, self._rx_path(path, rssi_db)))
            channels.append(IioChannel(f"voltage{path}", True, self._tx_path(path)))
        fir_on = self._when_awake(Attribute(lambda: int(self.fir_on), self._switch_fir))
        channels.append(IioChannel("out", False, {"voltage_filter_fir_en": fir_on}))
        channels.append(IioChannel("temp0", False, {"input": constant(38_596)}))
        attributes = {
            "filter_fir_config": Attribute(self._describe_fir, self._load_fir),
            "rx_path_rates": Attribute(partial(self._path_rates, "BBPLL ADC R2 R1 RF RXSAMP")),
            "tx_path_rates": Attribute(partial(self._path_rates, "BBPLL DAC T2 T1 TF TXSAMP")),
            "xo_correction": self._setting(
                "crystal_hz", partial(parse_integer, low=39_992_000, high=40_008_000)
            ),
            "xo_correction_available": constant("[39992000 1 40008000]"),
            "ensm_mode": self._any_time(
                "state",
                lambda text: one_of(text, self._states),
                lambda state: _STATE_READS.get(state, state),
            ),
            "ensm_mode_available": Attribute(lambda: self._states),
            "calib_mode": self._setting("calibration", str),
        }
        return IioDevice(name, channels, attributes, self._debug())

    def _debug(self) -> Attributes:
        def initialise(text: str) -> None:
            parse_integer(text, 1, 1)
            self._initialise()
            self.changes += 1

        def tone_mode(text: str) -> int:
            if len(words := text.split()) != 4:  # where, frequency, level and mask
                raise refuse()
            return parse_integer(words[0], 0, 2)

        def flag(field: str) -> Attribute:
            return self._any_time(field, parse_boolean, int)

        return {
            "initialize": Attribute(lambda: 0, initialise),
            "loopback": self._any_time("loopback", partial(parse_integer, low=0, high=2)),
            "bist_prbs": self._any_time("test_noise", partial(parse_integer, low=0, high=2)),
            "bist_tone": self._any_time("test_tone", tone_mode),
            "adi,frequency-division-duplex-mode-enable": flag("_starts_in_fdd"),
            "adi,ensm-enable-txnrx-control-enable": stored(0, parse_integer),
            "adi,rx-rf-port-input-select-lock-enable": flag("rx_port_is_locked"),
            "adi,tx-rf-port-input-select-lock-enable": flag("tx_port_is_locked"),
        }

    def _any_time(
        self, field: str, parse: Callable[[str], object], show: Callable[..., object] = str
    ) -> Attribute:
        def write(text: str) -> None:
            setattr(self, field, parse(text))
            self.changes += 1

        return Attribute(lambda: show(getattr(self, field)), write)

    def _setting(
        self, field: str, parse: Callable[[str], object], show: Callable[..., object] = str
    ) -> Attribute:
        return self._when_awake(self._any_time(field, parse, show))

    def _when_awake(self, attribute: Attribute) -> Attribute:
        def write(text: str) -> None:
            if self.state == "sleep":
                raise refuse()
            assert attribute.write
            attribute.write(text)

        return Attribute(attribute.read, write)

    def _lo(self, id_: str, name: str, side: str) -> IioChannel:
        low, high = 325_000_000, 3_800_000_000
        if self._unlocked:
            low, high = 70_000_000 if side == "rx" else 46_875_001, 6_000_000_000

        def parse_external(text: str) -> bool:
            if not self._unlocked:
                raise refuse(errno.ENODEV)
            return parse_boolean(text)

        attributes = {
            # The kernel holds half the frequency, to fit it in 32 bits.
            "frequency": self._setting(
                f"{side}_lo_hz", lambda text: parse_integer(text, low, high) & ~1
            ),
            "frequency_available": constant(f"[{low} 1 {high}]"),
            "powerdown": self._setting(f"{side}_lo_off", parse_boolean, int),
            "external": self._setting(f"{side}_lo_is_external", parse_external, int),
        }
        return IioChannel(id_, True, attributes, name)

    def _shared(self, side: str, offered_bandwidth_hz: int, ports: str) -> Attributes:
        def parse_rate(text: str) -> int:
            if not self._min_rate_hz() <= (rate_hz := int(parse_decimal(text))) <= _MAX_RATE_HZ:
                raise refuse()
            return rate_hz

        def parse_port(text: str) -> str:
            is_allowed = text == getattr(self, f"{side}_port") and not self.refuses_present_port
            if getattr(self, f"{side}_port_is_locked") and not is_allowed:
                raise refuse()
            return one_of(text, ports)

        return {
            "sampling_frequency": self._setting("rate_hz", parse_rate),
            "sampling_frequency_available": Attribute(
                lambda: f"[{self._min_rate_hz()} 1 {_MAX_RATE_HZ}]"
            ),
            "rf_bandwidth": self._setting(
                f"{side}_bandwidth_hz", lambda text: self._clamped(parse_integer(text, 0))
            ),
            "rf_bandwidth_available": constant(f"[200000 1 {offered_bandwidth_hz}]"),
            "rf_port_select": self._any_time(f"{side}_port", parse_port),
            "rf_port_select_available": constant(ports),
        }

    def _clamped(self, bandwidth_hz: int) -> int:
        """Limit a bandwidth silently, as the kernel does whatever range it advertises."""
        return min(bandwidth_hz, 56_000_000 if self._unlocked else 20_000_000)

    def _rx_path(self, path: int, rssi_db: Callable[[int], float]) -> Attributes:
        def set_gain(text: str) -> None:
            gain_db = int(parse_decimal(text, "dB"))
            (low, high) = self.rx_gain_range_db()
            if self.gain_mode[path] == "manual":
                if not low <= gain_db <= high:
                    raise refuse()
                self.rx_gain_db[path] = gain_db

        def set_mode(text: str) -> None:
            self.gain_mode[path] = one_of(text, _GAIN_MODES)

        gain = Attribute(lambda: f"{self.rx_gain_db[path]:.6f} dB", set_gain)
        return self._shared("rx", 56_000_000, _RX_PORTS) | {
            "hardwaregain": self._when_awake(gain),
            "hardwaregain_available": Attribute(
                lambda: "[{} 1 {}]".format(*self.rx_gain_range_db())
            ),
            "gain_control_mode": Attribute(lambda: self.gain_mode[path], set_mode),
            "gain_control_mode_available": constant(_GAIN_MODES),
            "rssi": Attribute(lambda: f"{round(4 * rssi_db(path)) / 4:.2f} dB"),
            "quadrature_tracking_en": self._setting("tracks_quadrature", parse_boolean, int),
            "rf_dc_offset_tracking_en": self._setting("tracks_rf_dc", parse_boolean, int),
            "bb_dc_offset_tracking_en": self._setting("tracks_baseband_dc", parse_boolean, int),
        }

    def _tx_path(self, path: int) -> Attributes:
        def set_gain(text: str) -> None:
            if not -89.75 <= (gain_db := parse_decimal(text, "dB")) <= 0:
                raise refuse()
            self.tx_gain_db[path] = int(4 * gain_db) / 4
            self.changes += 1

        gain = Attribute(lambda: f"{self.tx_gain_db[path]:.6f} dB", set_gain)
        return self._shared("tx", 40_000_000, _TX_PORTS) | {
            "hardwaregain": self._when_awake(gain),
            "hardwaregain_available": constant("[-89.750000 0.250000 0.000000]"),
        }

    def _min_rate_hz(self) -> int:
        return _MIN_RATE_HZ // (self._fir["decimation"] if self.fir_on else 1)

    def _describe_fir(self) -> str:
        size = f"{self._fir.get('taps', 0)},{self._fir.get('decimation', 0)}"
        return f"FIR Rx: {size} Tx: {size}"

    def _load_fir(self, text: str) -> None:
        lines = [words for line in text.splitlines() if (words := line.split())]
        last_word = {words[0]: words[-1] for words in lines}
        fir = {"decimation": parse_integer(last_word.get("RX", ""), 1, 4)}
        fir["taps"] = sum(words[0][0] in "-0123456789" for words in lines)
        for key in last_word.keys() & {"RRX", "BWRX", "BWTX"}:
            fir[key] = parse_integer(last_word[key], 1, _MAX_RATE_HZ)
        self._fir = fir

    def _switch_fir(self, text: str) -> None:
        """Turn the FIR filter on or off. Its file may bring its own rate and bandwidths."""
        on = parse_boolean(text)
        if (on and not self._fir) or (not on and self.rate_hz < _MIN_RATE_HZ):
            raise refuse()
        if on and not self.fir_on:
            self.rate_hz = self._fir.get("RRX", self.rate_hz)
            self.rx_bandwidth_hz = self._clamped(self._fir.get("BWRX", self.rx_bandwidth_hz))
            self.tx_bandwidth_hz = self._clamped(self._fir.get("BWTX", self.tx_bandwidth_hz))
        self.fir_on = on
        self.changes += 1

    def _path_rates(self, clocks: str) -> str:
        multiples = zip(clocks.split(), (32, 8, 4, 2, 1, 1), strict=True)
        return " ".join(f"{name}:{times * self.rate_hz}" for name, times in multiples)
