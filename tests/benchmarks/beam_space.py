"""Every pair's gain at every step of a clustered channel, beside Sionna's CDL-C."""

import numpy as np
import torch
from sionna.phy.channel.tr38901 import CDL, AntennaArray

import testbed
from testbed.phy.codebook import Codebook
from testbed.sim.clustered import ClusteredScene
from testbed.sim.snr_maps import SceneMaps
from tests.benchmarks.timing import interleaved_medians_s, table

RAYS, STEPS, STEP_S = 480, 1000, 0.01
_AT_ONCE = 100  # Sionna's fastest; all the steps at once would need 16 GB


def beam_space_table():
    changes = {f"{node}.array": {"elements": 64, "beams": 64} for node in ("bs", "ms")}
    changes |= {"sim.clustered": {"mean_clusters": 15, "rays": 32}, "experiment.monitor_s": STEP_S}
    bench = testbed.load_bench("paper", changes)
    carrier_hz = bench.signal.carrier_hz
    scenes = (ClusteredScene(bench.sim.clustered, carrier_hz, seed) for seed in range(1000))
    scene = next(each for each in scenes if each.paths(0).gain.shape[1] == RAYS + 1)
    array = AntennaArray(1, 64, "single", "V", "omni", carrier_hz)
    cdl = CDL("C", 100e-9, carrier_hz, array, array, min_speed=0.2, max_speed=0.2)
    beams = torch.from_numpy(Codebook.of(bench.bs.array, carrier_hz).weights)

    def ours(_):
        maps = SceneMaps(bench, scene, STEPS * STEP_S)
        return np.array([maps.at(step) for step in range(STEPS)])

    def sionna(_):
        for _ in range(STEPS // _AT_ONCE):
            elements = cdl(1, _AT_ONCE, 1 / STEP_S)[0][0, 0, :, 0].sum(dim=2).permute(2, 0, 1)
            (beams @ elements @ beams.T).abs().log10()

    torch.set_num_threads(1)
    our_s, their_s = interleaved_medians_s({"ours": ours, "Sionna": sionna}, 1).values()
    return table(
        ["Ours (s)", "Sionna (s)", "Times faster"],
        [[f"{our_s:.2f}", f"{their_s:.1f}", f"{their_s / our_s:.0f}"]],
    )
