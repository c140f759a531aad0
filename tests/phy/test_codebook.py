import numpy as np
import pytest

import testbed
from testbed.core.array_config import Array
from testbed.phy.fingerprints import same_fingerprint
from testbed.phy.layout import Beams, Layout

CARRIER_HZ = 28e9
PANEL = {"rows": 4, "columns": 4, "element": "patch"}
GRID = {"azimuths_deg": list(range(-60, 61, 15)), "elevations_deg": [-20, 0, 20]}


def test_a_ring_codebook_knows_its_beams_and_cannot_be_changed():
    codebook = testbed.Codebook.of(Array(elements=8, codebook="cascaded"), CARRIER_HZ)
    assert codebook.azimuth_deg.tolist() == [22.5 * beam for beam in range(16)]
    assert codebook.neighbours[0] == [1, 15]
    assert [codebook.nearest(angle, 10) for angle in (-5, 50, -25)] == [0, 2, 15]
    codebook.neighbours[0].clear()
    assert codebook.neighbours[0] == [1, 15]
    for values in (codebook.weights, codebook.azimuth_deg, codebook.elevation_deg):
        with pytest.raises(ValueError, match="WRITEABLE"):
            values.setflags(write=True)


def from_weights(weights, **settings):
    return testbed.Codebook.of(Array(codebook=weights, **settings), CARRIER_HZ)


def steering(azimuth_deg, elevation_deg=0, **settings):
    return testbed.Geometry.of(Array(**settings), CARRIER_HZ).steer(azimuth_deg, elevation_deg)


def test_a_panel_is_numbered_row_by_row_from_the_bottom():
    row, column = np.divmod(np.arange(6), 3)
    azimuth, elevation = np.radians([30, 20])
    turns = 0.5 * column * np.sin(azimuth) * np.cos(elevation) + 0.7 * row * np.sin(elevation)
    for facing_deg in (0, 100):
        settings = {"rows": 2, "columns": 3, "row_spacing_m": 0.7 * 299_792_458 / CARRIER_HZ}
        weights = steering(facing_deg + 30, 20, facing_deg=facing_deg, **settings)
        np.testing.assert_allclose(weights / weights[0], np.exp(-2j * np.pi * turns), atol=1e-5)


def test_a_grid_has_neighbours_in_elevation_and_wraps_only_if_it_goes_round():
    grid = testbed.Codebook.of(Array(**PANEL, **GRID), CARRIER_HZ)
    assert grid.directions_deg[10].tolist() == [-45, 0]
    assert (grid.neighbours[0], grid.neighbours[13]) == ([1, 9], [4, 12, 14, 22])
    assert grid.nearest(20, 15) == 23
    for azimuths, first in (([0, 180, 90, 270], [2, 3]), ([330, 30, 0], [2]), ([5], [])):
        assert testbed.Codebook.of(Array(azimuths_deg=azimuths), CARRIER_HZ).neighbours[0] == first


@pytest.mark.parametrize(
    ("settings", "grid"),
    [
        (PANEL, GRID),
        ({"rows": 4, "columns": 4}, GRID),
        ({"columns": 8, "facing_deg": 180}, {"azimuths_deg": [110, 150, 180, 200, 255]}),
        ({"positions_m": [(0.005 * at, 0, 0) for at in range(8)]}, {"azimuths_deg": [40, 90, 150]}),
        ({"columns": 4, "spacing_m": 0.0107}, {"azimuths_deg": [-20, 0, 20]}),
        ({"elements": 4}, {"azimuths_deg": list(range(0, 360, 45))}),
        ({"elements": 8}, {"azimuths_deg": list(range(0, 360, 30)), "elevations_deg": [0, 25]}),
    ],
    ids=["patches", "front and back", "turned", "along x", "grating lobes", "small ring", "ring"],
)
def test_shuffled_beams_get_their_directions_and_neighbours_back(settings, grid):
    truth = testbed.Codebook.of(Array(**settings, **grid), CARRIER_HZ)
    order = np.random.default_rng(0).permutation(len(truth.weights))
    found = from_weights(steering(*truth.directions_deg[order].T, **settings), **settings)
    np.testing.assert_allclose(found.directions_deg, truth.directions_deg[order], atol=0.11)
    assert [sorted(order[each]) for each in found.neighbours] == [
        truth.neighbours[beam] for beam in order
    ]


def test_a_square_codebook_that_is_transposed_is_noticed():
    weights = steering(np.linspace(-40, 50, 16), np.tile([-20, 0, 10, 30], 4), **PANEL)
    assert from_weights(weights, **PANEL).azimuth_deg[-1] == 50
    with pytest.raises(testbed.InputError, match="looks transposed"):
        from_weights(weights.T, **PANEL)
    built_in = np.hamming(8) * np.exp(1j * np.arange(8) ** 3)
    assert len(from_weights(np.fft.fft(np.eye(8)) * built_in, columns=8).weights) == 8


def odd_beams():
    """Steered beams, and then a copy, two lobes, a null at its centre and a single element."""
    beams = steering([-50, -25, 0, 25, 50], columns=8)
    odd = beams[0], beams[1] + beams[4], beams[2] * np.repeat([1, -1], 4), np.eye(8)[0]
    return Array(columns=8, codebook=np.vstack([beams, *odd]))


def test_searches_reach_every_pair_once_whatever_the_beams():
    cut_off = Array(azimuths_deg=[0, 10, 20], neighbours=[[2], [], []])
    layout = Layout(Beams.of(cut_off, CARRIER_HZ), Beams.of(odd_beams(), CARRIER_HZ))
    assert layout.ms.apart.max() < layout.ms.count  # neighbours join every beam to every other
    for centre in layout.pairs:
        visited, beside = list(layout.around(centre)), layout.neighbours(centre)
        assert sorted(visited) == layout.pairs
        assert visited[: 1 + len(beside)] == [centre, *beside]


@pytest.mark.parametrize("array", [Array(**PANEL, **GRID), odd_beams()], ids=["grid", "odd"])
def test_every_set_of_coarse_beams_hears_what_any_beam_points_at(array):
    codebook, beams = testbed.Codebook.of(array, CARRIER_HZ), Beams.of(array, CARRIER_HZ)
    geometry = testbed.Geometry.of(array, CARRIER_HZ)
    gain_db = geometry.gain_db(codebook.weights, *codebook.directions_deg.T)
    assert {beam for each in beams.coarse for beam in each} == set(range(beams.count))
    for each in beams.coarse:
        assert len(each) < beams.count
        assert (gain_db[each].max(axis=0) > gain_db.max(axis=0) - 7.6).all()


def test_fingerprints_allow_for_rounding_but_not_for_an_edit():
    rng = np.random.default_rng(0)
    weights = np.exp(2j * np.pi * rng.random((40, 8)))
    ours = from_weights(weights).fingerprint
    for _ in range(5):
        noisy = weights + 3e-6 * rng.normal(size=weights.shape)
        assert same_fingerprint(ours, from_weights(noisy).fingerprint)
    edited = weights.copy()
    edited[17, 3] *= np.exp(1j * np.radians(1))
    for other in (edited, weights[::-1], weights.conj()):
        assert not same_fingerprint(ours, from_weights(other).fingerprint)
    assert not same_fingerprint(ours, from_weights(weights, element="patch").fingerprint)
