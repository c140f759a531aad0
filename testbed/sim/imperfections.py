"""The errors of a simulated or emulated array, which calibration has to find."""

import numpy as np

from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.interfaces import Complex
from testbed.core.sim_config import Sim
from testbed.phy.arrays import Geometry
from testbed.sim.scene import Stream, generator

_GAIN_PHASE_AT_DB = -30


def virtual_serial(bench: Bench, node: Node) -> str:
    """Return a simulated board's serial number. Each seed draws other errors, so it is in it."""
    return f"virtual-{node}-seed-{bench.seed}"


def array_errors(bench: Bench, node: Node) -> Complex:
    """Draw a node's errors as elements x channels: coupling, then each channel's gain and phase."""
    sim, array = bench.sim, bench.station(node).array
    rng = generator(bench.seed, Stream.ELEMENTS, NODES.index(node))
    spreads = [[sim.gain_error_db], [sim.phase_error_deg]]
    gain_db, phase_deg = rng.normal(0, spreads, (2, array.elements))
    coupling = np.eye(array.elements, dtype=complex)
    positions = Geometry.of(array, bench.signal.carrier_hz).positions
    apart = np.linalg.norm(positions[:, None] - positions, axis=-1)
    if sim.coupling_db is not None and apart.any():
        far = apart[apart > 0]
        strength = 10 ** (sim.coupling_db / 20) * (far.min() / far) ** 2
        coupling[apart > 0] = strength * np.exp(-2j * np.pi * far)
    return (coupling * 10 ** (gain_db / 20) * np.exp(1j * np.radians(phase_deg))).astype(
        np.complex64
    )


def through_gain_stage(asked: Complex, sim: Sim) -> Complex:
    """Return the weights that an imperfect gain control makes: other in level, and turned too."""
    if not (sim.gain_curve_error or sim.gain_phase_deg):
        return asked
    level_db = 20 * np.log10(np.abs(asked) + 1e-9)
    turn = np.radians(sim.gain_phase_deg) * level_db / _GAIN_PHASE_AT_DB
    return (asked * 10 ** (sim.gain_curve_error * level_db / 20) * np.exp(1j * turn)).astype(
        np.complex64
    )
