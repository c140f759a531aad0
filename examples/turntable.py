"""Measures one beam's pattern on a turntable: python turntable.py [sim|emulated] [FOLDER]"""

import sys

import testbed

backend = sys.argv[1] if len(sys.argv) > 1 else "sim"
folder = sys.argv[2] if len(sys.argv) > 2 else None
changes = {"backend": backend, "turntable.node": "ms", "sim.room.blockers": []}

with testbed.open_bench(testbed.load_bench("uca8", changes), out=folder) as live:
    best = max(live.sweep(), key=lambda reading: reading.level_db)
    live.steer(*best.pair)
    for angle_deg in range(-60, 61, 5):
        live.move("turntable", angle_deg)
        loss_db = best.snr_db - live.measure().level_db
        live.record("turned", angle_deg=angle_deg, loss_db=loss_db)

print(testbed.write_report(live.folder))
