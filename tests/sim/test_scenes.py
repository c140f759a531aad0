import numpy as np
import pytest

from testbed.core.sim_config import Clustered, Room
from testbed.phy.budget import LIGHT_M_S, path_loss_db, wavelength_m
from testbed.sim.blockage import screen_amplitude
from testbed.sim.clustered import ClusteredScene
from testbed.sim.room import RoomScene

STILL = {"route_m": [(5, 3)], "sway_deg": 0}


def room_paths(time_s=0, seed=0, **changes):
    plain = {"size_m": (8, 10), "bs_position_m": (1, 3), "ms_height_m": 1.4, "blockers": []}
    return RoomScene(Room(**{**plain, "ms": STILL, **changes}), 28e9, seed).paths(time_s)


def level_db(gain):
    return 20 * np.log10(np.abs(gain))


@pytest.mark.parametrize(("carrier_hz", "loss_db"), [(5.8e9, 6), (10e9, 8), (28e9, 12)])
def test_a_person_midway_on_a_four_metre_link(carrier_hz, loss_db):
    passed = screen_amplitude(2.0, 2.0, np.array([0, 3]), 1.0, 0.3, 1.7, wavelength_m(carrier_hz))
    assert -level_db(passed) == pytest.approx([loss_db, 0], abs=0.6)


def test_the_direct_ray_and_a_wall_bounce_follow_the_geometry():
    paths = room_paths()
    length_m = paths.delay_s[0] * LIGHT_M_S
    assert length_m[:2] == pytest.approx([4, np.hypot(4, 6)])
    free_space_db = [path_loss_db(length, 28e9, length, 2) for length in length_m[:2]]
    assert -level_db(paths.gain[0, :2]) == pytest.approx(np.add(free_space_db, [0, 7]))
    assert paths.aod_az_deg[0, :2] == pytest.approx([0, -56.31], abs=0.01)
    assert paths.aoa_az_deg[0, :2] % 360 == pytest.approx([180, 236.31], abs=0.01)


def test_a_rectangle_has_four_single_and_eight_double_bounces():
    assert np.count_nonzero(room_paths(ms={**STILL, "route_m": [(5, 4.2)]}).gain[0]) == 13


@pytest.mark.parametrize(("ends", "extra"), [(((2, 4), (4, 4)), 1), (((6, 4), (7, 4)), 0)])
def test_a_panel_reflects_only_where_the_ray_meets_it(ends, extra):
    paths = room_paths(reflectors=[{"from_m": ends[0], "to_m": ends[1]}])
    assert paths.gain.shape[1] == room_paths().gain.shape[1] + extra


@pytest.mark.parametrize(("place", "shadowed"), [((3, 3), 0), ((2, 1.5), 1)])
def test_a_blocker_shadows_only_the_path_it_stands_in(place, shadowed):
    blocked = room_paths(blockers=[{"route_m": [place]}])
    loss_db = level_db(room_paths().gain[0, :2] / blocked.gain[0, :2])
    assert loss_db[shadowed] > 8
    assert abs(loss_db[1 - shadowed]) < 0.5


def test_a_turning_ms_sees_the_room_turn_the_other_way():
    paths = room_paths(time_s=2, ms={**STILL, "turn_deg_s": 10})
    assert paths.aoa_az_deg[0, 0] % 360 == pytest.approx(160)


def test_a_walk_follows_its_seed_and_never_repeats():
    def delays(time_s, seed):
        return room_paths(time_s, seed, ms={"route_m": [(4, 2), (6, 2)], "speed_m_s": 1}).delay_s

    assert np.array_equal(delays(7, 1), delays(7, 1))
    assert not np.allclose(delays(7, 1)[:, 0], delays(7, 2)[:, 0], atol=1e-11)
    assert not np.allclose(delays(7, 1)[:, 0], delays(11, 1)[:, 0], atol=1e-11)


def test_clustered_drops_have_the_papers_statistics():
    scene = ClusteredScene(Clustered(rho_per_m=0.002, crossing_every_s=1e6, drop_s=1), 28e9, 0)
    power = [np.abs(scene.paths(drop).gain[0]) ** 2 for drop in range(600)]
    seen = [each for each in power if each[0] > 0]
    unseen = [each.sum() for each in power if each[0] == 0]
    assert len(seen) / len(power) == pytest.approx(np.exp(-0.5), abs=0.06)
    direct, total = np.mean([each[0] for each in seen]), np.mean([each.sum() for each in seen])
    assert direct / (total - direct) == pytest.approx(3, rel=0.1)
    assert -10 * np.log10([total, np.mean(unseen)]) == pytest.approx([119.5, 143.3], abs=0.3)


def test_clusters_are_blocked_one_at_a_time():
    scene = ClusteredScene(Clustered(rho_per_m=0), 28e9, 0)
    levels_db = np.concatenate([level_db(scene.paths(second).gain[:, :2]) for second in range(30)])
    blocked = np.median(levels_db, axis=0) - levels_db > 6
    assert 0.02 < blocked[:, 0].mean() < 0.2
    assert blocked.all(axis=1).mean() < blocked[:, 0].mean() / 2
