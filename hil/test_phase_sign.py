"""Which way a phase code turns the signal.

Powers cannot tell an array from its mirror image with the opposite sign. It takes a calibration
that turned the array, or a known direction and an array that is near enough to its drawing.
"""

import numpy as np
import pytest

from hil.nodes import adar1000_nodes
from testbed.bench.antenna_range import range_of
from testbed.bench.calibration_tables import table_of
from testbed.calibration.elements import fit_elements

_READINGS_AN_ELEMENT = 8
_MARGIN = 0.35  # a line that faces the other node is as like its mirror image as itself
_CHANCE = 0.001  # of an array with random errors passing for either sign


def test_phase_sign(nodes, figures):
    """Each board's `phase_sign` is right, or its calibration table corrects it."""
    bench, best, signs = nodes.bench, nodes.aim(), {}
    for node in adar1000_nodes(bench):
        key = f"{node}.board.phase_sign"
        if (is_reversed := _by_table(bench, node)) is None:
            is_reversed = _by_direction(nodes, node)
            nodes.arrays[node].apply(nodes.codebooks[node][best[node]])
        if is_reversed is None:
            figures.add(key, "unknown", 1)
        else:
            signs[node] = bench.station(node).board.phase_sign * (-1 if is_reversed else 1)
            figures.add_setting(key, signs[node], 1)
    if not signs:
        pytest.skip("give each probe_azimuth_deg and probe_distance_m, or calibrate by turning")
    for node, sign in signs.items():
        is_right = sign == bench.station(node).board.phase_sign or _by_table(bench, node)
        assert is_right, f"beams point the wrong way: set {node}.board.phase_sign = {sign}"


def _by_table(bench, node):
    """Whether the node's table found every phase reversed, or None if it could not tell."""
    table = table_of(bench, node)
    return table.is_reversed if table and len(table.angles_deg) > 1 else None


def _by_direction(nodes, node):
    """Whether the elements' phases are the reverse of the expected, or None if that is unclear."""
    station = nodes.bench.station(node)
    probe, count = station.calibration, station.array.elements
    if count < 2 or None in (probe.probe_azimuth_deg, probe.probe_distance_m):
        return None
    turns, made = np.random.default_rng(0).random((_READINGS_AN_ELEMENT * count, count)), []
    powers = nodes.powers(
        lambda weights: made.append(nodes.arrays[node].apply(weights)), np.exp(2j * np.pi * turns)
    )
    found = fit_elements(made, powers.clip(min=0)).response
    expected = range_of(nodes.bench, node).direct(np.zeros(1))[0]
    forwards, backwards = (_likeness(expected, each) for each in (found, found.conj()))
    worse, better = sorted((forwards, backwards))
    is_clear = better > worse + _MARGIN and (1 - better) ** (count - 1) < _CHANCE
    return bool(backwards > forwards) if is_clear else None


def _likeness(one, other):
    return abs(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other))) ** 2
