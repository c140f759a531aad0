"""A bench: two nodes, the signal between them and the experiment. See docs/bench-file.md."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_core import InitErrorDetails

from testbed.core.addresses import host_of
from testbed.core.array_config import FROM_DIRECTIONS, Array
from testbed.core.board_config import Board, Converter, Node, RadioConfig
from testbed.core.emulator_config import Emulator
from testbed.core.experiment_config import Experiment, TriggerConfig
from testbed.core.positioner_config import Rail, Turntable
from testbed.core.readings import Grid
from testbed.core.section import AnyCase, Section, between, refuse
from testbed.core.sim_config import Sim

MAX_PAIRS = 65_536
# A PSS further off than this leaves the 256 subcarriers that are sampled.
MAX_CFO_SUBCARRIERS = 48
# The drivers own their chips' limits. They are a layer above this one, so they are found by name.
_TAKES_WEIGHTS = "testbed.drivers.catalogue:driver_takes_weights"
_DRIVERS_CHECK = "testbed.drivers.limits:problems_on_loading"


class Signal(Section):
    """`[signal]`: the carrier, and the synchronisation burst that the BS repeats on it."""

    carrier_hz: float = between(28e9, 70e6, 300e9)
    scs_khz: Literal[15, 30, 120] = 120
    cell_id: int = between(1, 0, 1007)
    clock_tolerance_ppm: float = between(25, 0, 100)

    @property
    def scs_hz(self) -> float:
        """The subcarrier spacing in hertz."""
        return self.scs_khz * 1e3

    @property
    def max_cfo_subcarriers(self) -> float:
        """The largest carrier frequency offset that the two clocks allow, in subcarriers."""
        return 2e-6 * self.clock_tolerance_ppm * self.carrier_hz / self.scs_hz

    @model_validator(mode="after")
    def _offset_can_be_searched(self) -> Self:
        if self.max_cfo_subcarriers > MAX_CFO_SUBCARRIERS:
            raise refuse(
                "scs_khz",
                self.scs_khz,
                f"two clocks within {self.clock_tolerance_ppm:g} ppm can be "
                f"{self.max_cfo_subcarriers:.0f} subcarriers apart at this carrier and the search "
                f"covers {MAX_CFO_SUBCARRIERS}, so raise scs_khz or lower clock_tolerance_ppm",
            )
        return self


class Calibration(Section):
    """A node's calibration table, and where the probe is for making one.

    The probe is the other node, as this array sees it before it is turned.
    """

    table: Path | None = None
    probe_azimuth_deg: float | None = between(None, -360, 360)
    probe_elevation_deg: float | None = between(None, -80, 80)
    probe_distance_m: float | None = between(None, 0.01, 1e5)


class Station(Section):
    """The settings that the BS and the MS both have: an array, a radio and what joins them."""

    calibration: Calibration = Calibration()
    array: Array = Array()
    radio: RadioConfig = RadioConfig()
    converter: Converter | None = None
    board: Board = Board()

    @property
    def is_digital(self) -> bool:
        """Whether each element has a radio channel, so that weights are applied in baseband."""
        return False

    @property
    def has_board(self) -> bool:
        """Whether there is an analog array to drive, and not one antenna or a digital array."""
        return not self.is_digital and self.board.driver != "none"

    @property
    def wiring(self) -> str:
        """The settings that decide which element a weight reaches, and which way it turns."""
        if not self.has_board:
            return f"radio channels {list(self.radio.channels)}"
        chips = sorted(self.board.wiring(self.array.elements), key=lambda chip: chip.elements)
        described = (
            f"{chip.label.lower()} at {chip.select}.{chip.address} to {list(chip.elements)}"
            for chip in chips
        )
        return "; ".join([f"phase_sign {self.board.phase_sign}", *described])

    @model_validator(mode="after")
    def _suits_its_drivers(self) -> Self:
        if found := [
            InitErrorDetails(type=refuse(*problem), input=None)
            for problem in resolve_name(_DRIVERS_CHECK)(self)
        ]:
            raise ValidationError.from_exception_data(type(self).__name__, found)
        return self

    @model_validator(mode="after")
    def _stored_beams_are_no_ring(self) -> Self:
        """Stored beams whose elements are not described get patterns from their directions."""
        array = self.array
        if not (array.gives_only_directions and self.has_board):
            return self
        takes_weights = resolve_name(_TAKES_WEIGHTS)(self)
        is_pointed = array.span_deg < 360 or array.azimuths_deg
        if takes_weights or (takes_weights is None and not is_pointed):
            return self
        # It does not count as set, so a later change of the driver or the elements undoes it.
        settings: dict[str, Any] = dict(array) | {"patterns": FROM_DIRECTIONS}
        implied = Array.model_construct(array.model_fields_set, **settings)
        return self.model_copy(update={"array": implied})

    @model_validator(mode="after")
    def _every_element_is_wired_once(self) -> Self:
        count, chips = self.array.elements, self.board.chips or ()
        wired = sorted(element for chip in chips for element in chip.elements if element >= 0)
        if chips and wired != list(range(count)):
            remedy = f"wire each of the array's elements, 0 to {count - 1}, exactly once"
            raise refuse("board.chips.elements", wired, remedy)
        if self.board.driver == "none" and count > 1:
            raise refuse("array.elements", count, 'a board.driver of "none" is one antenna')
        return self


class BsConfig(Station):
    """`[bs]`: the base station. On every radio its TX gain counts down from 0, at full power."""

    # The radio's driver refuses a gain that is not finite, and says what is allowed.
    tx_gain_db: float = Field(-10, allow_inf_nan=True)
    max_tx_gain_db: float = Field(-10, allow_inf_nan=True)
    beamforming: Annotated[Literal["analog", "digital"], AnyCase] = "analog"

    @property
    def is_digital(self) -> bool:
        """Whether `beamforming` is digital."""
        return self.beamforming == "digital"

    @model_validator(mode="after")
    def _respects_the_cap(self) -> Self:
        if self.tx_gain_db > self.max_tx_gain_db:
            remedy = f"max_tx_gain_db caps it at {self.max_tx_gain_db:g}, so lower it or raise that"
            raise refuse("tx_gain_db", self.tx_gain_db, remedy)
        return self


class MsConfig(Station):
    """`[ms]`: the mobile station. Its RX gain is on its radio's own scale."""

    rx_gain_db: float = Field(40, allow_inf_nan=True)


class Link(Section):
    """`[link]`: the control connection over which the MS tells the BS which beam to use."""

    address: str | None = None
    keys: Path | None = None
    timeout_s: float = between(1, 0.01, 60)
    silence_s: float = between(2, 0.1, 60)
    rejoin_s: float = between(15, 0, 86_400)

    @field_validator("address")
    @classmethod
    def _is_tcp(cls, address: str | None) -> str | None:
        if address is not None:
            host_of(address)
        return address


class Bench(Section):
    """All the settings of a bench file. `load_bench` reads one, and it cannot be changed."""

    format_version: Literal[1] = 1
    backend: Annotated[Literal["sim", "emulated", "hardware", "replay"], AnyCase] = "sim"
    name: str = "bench"
    notes: str = ""
    seed: int = between(0, 0, 2**32 - 1)
    signal: Signal = Signal()
    # These defaults are not validated, because the drivers that would check them import this file.
    bs: BsConfig = BsConfig.model_construct()
    ms: MsConfig = MsConfig.model_construct()
    link: Link = Link()
    trigger: TriggerConfig = TriggerConfig()
    experiment: Experiment = Experiment()
    turntable: Turntable | None = None
    rail: Rail | None = None
    sim: Sim = Sim()
    emulator: Emulator = Emulator()
    device_timeout_s: float = between(1, 0.05, 60)
    _source: str = "bench"

    @property
    def source(self) -> str:
        """Where the bench was read from, for error messages."""
        return self._source

    def read_from(self, source: str) -> Self:
        """Note where the bench was read from, and return it."""
        self._source = source
        return self

    def station(self, node: Node) -> Station:
        """Return the settings of "bs" or "ms"."""
        return self.bs if node == "bs" else self.ms

    @property
    def grid(self) -> Grid:
        """How many beams each end sweeps."""
        return Grid(self.bs.array.beam_count, self.ms.array.beam_count)

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        grid, trigger, monitor_s = self.grid, self.trigger, self.experiment.monitor_s
        if grid.bs_beams * grid.ms_beams > MAX_PAIRS:
            remedy = f"with {grid.ms_beams} MS beams that is over {MAX_PAIRS} pairs, so use fewer"
            raise refuse("bs.array.beams", grid.bs_beams, remedy)
        if monitor_s > self.link.silence_s / 2:
            remedy = "the BS would mute between readings, so keep it within half of link.silence_s"
            raise refuse("experiment.monitor_s", monitor_s, remedy)
        if trigger.failure_count > 1 and trigger.failure_timer_s <= monitor_s:
            remedy = "it would expire between readings, so make it longer than experiment.monitor_s"
            raise refuse("trigger.failure_timer_s", trigger.failure_timer_s, remedy)
        apart_ppm = abs(self.sim.bs_clock_ppm - self.sim.ms_clock_ppm)
        if apart_ppm > 2 * self.signal.clock_tolerance_ppm:
            remedy = (
                f"sim.bs_clock_ppm and sim.ms_clock_ppm are {apart_ppm:g} ppm apart, so raise it "
                f"to {apart_ppm / 2:g} or bring them closer"
            )
            raise refuse("signal.clock_tolerance_ppm", self.signal.clock_tolerance_ppm, remedy)
        return self
