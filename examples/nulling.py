"""Makes a nulling codebook and measures its null: python nulling.py [sim|emulated] [FOLDER]"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import testbed

NULL_DEG = 30  # where an interferer is: on the first side lobe of the beam that points at 0
backend = sys.argv[1] if len(sys.argv) > 1 else "sim"
folder = Path(sys.argv[2] if len(sys.argv) > 2 else tempfile.mkdtemp())
folder.mkdir(exist_ok=True)
# Echoes would fill the null, so the walls absorb.
chamber = {"backend": backend, "turntable.node": "ms", "sim.room.wall_loss_db": 60}

bench = testbed.load_bench("uca16", chamber)
geometry = testbed.Geometry.of(bench.ms.array, bench.signal.carrier_hz)
plain = geometry.steer([0, 90, 135, 180, 225, 270, 315])
# Take from each beam the part of it that hears the interferer.
towards_null = geometry.steer(NULL_DEG)
nulling = plain - np.outer(plain @ towards_null.conj(), towards_null)

for name, weights in (("plain", plain), ("nulling", nulling)):
    np.save(folder / f"{name}.npy", weights)
    bench = testbed.load_bench("uca16", chamber | {"ms.array.codebook": folder / f"{name}.npy"})
    result = testbed.pattern(bench, "ms", beams=[0], step_deg=10, out=folder / name)
    level_db = result["beams"][0]["before"]["level_db"][result["azimuth_deg"].index(NULL_DEG)]
    print(f"{name}: {level_db:.1f} dB at {NULL_DEG} degrees;", testbed.write_report(folder / name))
