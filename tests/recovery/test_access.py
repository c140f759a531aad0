from itertools import islice

import numpy as np
import pytest

import testbed
from testbed.core.readings import NO_BEAM, SPOILT, Pair, Reading, strongest
from testbed.phy.arrays import Geometry
from testbed.phy.codebook import codebooks_of
from testbed.recovery.access import FirstAccess
from testbed.sim.estimates import Estimator

RINGS = testbed.load_bench("room", {"bs.array.elements": 32, "ms.array.elements": 16})


def sized(bs_elements, ms_elements, **changes):
    sizes = {"bs.array.elements": bs_elements, "ms.array.elements": ms_elements}
    return testbed.load_bench("room", sizes | changes)


def scene(bench, seed, best_db, losses_db=(0,), phase_error_deg=0, span_deg=360):
    """The true SNR of every pair, for paths from random directions."""
    rng, gains = np.random.default_rng(seed), []
    for node, codebook in zip((bench.bs, bench.ms), codebooks_of(bench), strict=True):
        errors = np.exp(1j * np.radians(phase_error_deg) * rng.normal(size=node.array.elements))
        azimuths_deg = span_deg * rng.uniform(-0.5, 0.5, len(losses_db))
        response = Geometry.of(node.array, bench.signal.carrier_hz).response(azimuths_deg)
        gains.append(np.abs((codebook.weights * errors) @ response.T) ** 2)
    power = (gains[0] * 10 ** (-np.array(losses_db) / 10)) @ gains[1].T
    return best_db + 10 * np.log10(power / power.max() + 1e-12)


def started(bench=RINGS):
    return FirstAccess(codebooks_of(bench), np.random.default_rng(0))


def search(access, levels_db, probes=None, changed=lambda reading: reading):
    estimator, readings = Estimator(0, 0, 0), []
    for pair in islice(iter(access.next_pair, None), probes):
        readings.append(changed(estimator.read(pair, 0, levels_db.item(pair))))
        access.note(readings[-1])
    return readings


def found_db(bench, levels_db, probes, **options):
    search(access := started(bench), levels_db, probes, **options)
    return levels_db[access.best.pair]


@pytest.mark.parametrize(("best_db", "probes"), [(4, 200), (12, 48), (30, 32), (50, 32)])
def test_one_path_is_found_at_any_level(best_db, probes):
    found = [found_db(RINGS, scene(RINGS, seed, best_db), probes) for seed in range(10)]
    assert sum(each > best_db - 1 for each in found) >= 9


def test_it_goes_on_from_a_weaker_path_to_the_strongest():
    misled = ended_well = 0
    for seed in range(20):
        both, weaker = (scene(RINGS, seed, 20, losses) for losses in ((0, 4), (99, 0)))
        access, decoy = started(), Pair(*divmod(int(weaker.argmax()), 32))
        access.note(Reading(decoy, 0, "detected", both[decoy]))
        search(access, both, 64)
        misled += both[decoy] < 19
        ended_well += both[access.best.pair] > 19
    assert misled >= 15
    assert ended_well >= 18


@pytest.mark.parametrize("profile", ["planar", "phaser"])
def test_a_few_probes_do_for_other_arrays(profile):
    bench = testbed.load_bench(profile)
    scenes = [scene(bench, seed, 20, span_deg=100) for seed in range(10)]
    assert sum(found_db(bench, each, 32) > 19 for each in scenes) >= 9


def test_uncalibrated_arrays_still_get_a_usable_pair():
    scenes = [scene(RINGS, seed, 15, phase_error_deg=180) for seed in range(10)]
    assert min(found_db(RINGS, each, 64) for each in scenes) > 7


@pytest.mark.parametrize("best_db", [-30, 20, 120])
@pytest.mark.parametrize(
    "bench",
    [
        sized(1, 1, **{"bs.array.beams": 1, "ms.array.beams": 1}),
        sized(1, 2),
        sized(8, 1, **{"ms.array.beams": 1}),
        sized(2, 4, **{"bs.array.beams": 16, "ms.array.phase_bits": 1}),
    ],
    ids=["one pair", "one element", "one MS beam", "beams that are alike"],
)
def test_given_every_pair_it_is_a_sweep(bench, best_db):
    access = started(bench)
    readings = search(access, scene(bench, 0, best_db, (0, 3, 6), phase_error_deg=60))
    assert sorted(each.pair for each in readings) == bench.grid.pairs()
    assert access.best == strongest(readings)
    assert access.next_pair() is None


def test_clipped_readings_are_lower_bounds():
    def clip(reading):
        return reading._replace(status="clipped", snr_db=25) if reading.level_db > 25 else reading

    for seed in range(5):
        levels_db = scene(RINGS, seed, 40)
        readings = search(started(), levels_db, 48, clip)
        assert sum(each.status == "clipped" for each in readings) > 5
        assert max(levels_db[each.pair] for each in readings) > 39


def test_spoilt_readings_and_those_of_no_serving_pair_say_nothing():
    access, levels_db = started(), scene(RINGS, 0, 20)
    for status in SPOILT:
        access.note(Reading(Pair(3, 3), 0, status, 40))
    for pair in (Pair(64, 0), Pair(0, 32), Pair(NO_BEAM, 0)):
        access.note(Reading(pair, 0, "detected", 40))
    assert access.best is None
    assert search(access, levels_db, 20) == search(started(), levels_db, 20)


def test_readings_that_it_did_not_ask_for_are_used_and_not_repeated():
    levels_db, access = scene(RINGS, 1, 20), started()
    bs, ms = divmod(int(levels_db.argmax()), 32)
    given = [Pair((bs + step) % 64, (ms + aside) % 32) for step in (-1, 1) for aside in (-1, 0, 1)]
    for pair in given:
        access.note(Reading(pair, 0, "detected", levels_db[pair]))
    named = [each.pair for each in search(access, levels_db, 40)]
    assert (bs, ms) in named[:8]
    assert not set(named) & set(given)
