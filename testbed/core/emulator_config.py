"""The `[emulator]` table of a bench file. See docs/emulator.md."""

from typing import Annotated, Literal

from testbed.core.positioner_config import EmulatedGrbl
from testbed.core.section import AnyCase, Section, between


class Emulator(Section):
    """How the emulated boards behave: their latencies, their noise and their state at the start."""

    # Latencies are slept in wall time, and pass in the scene too.
    attribute_s: float = between(0, 0, 1)
    serial_s: float = between(0, 0, 1)
    buffer_s: float = between(0, 0, 1)
    radio_bytes_per_s: float | None = between(None, 1e5, 1e10)
    frame_s: float = between(50e-6, 1e-6, 1e-2)

    # The MS's receiver, from its array to its radio.
    array_noise_db: float = between(18, 0, 80)
    amplifier_gain_db: float = between(13, 0, 60)
    amplifier_noise_db: float = between(3, 0, 30)
    mixer_loss_db: float = between(8, 0, 60)

    own_tx_loss_db: float = between(40, 0, 200)
    hb100_hz: float | None = between(None, 1e6, 1e12)
    hb100_azimuth_deg: float = between(0, -360, 360)
    radio_range: Annotated[Literal["stock", "unlocked"], AnyCase] = "stock"
    start: Annotated[Literal["fresh", "used"], AnyCase] = "fresh"
    ram_fetch: Annotated[Literal["sound", "bad"], AnyCase] = "sound"
    grbl: EmulatedGrbl = EmulatedGrbl()
