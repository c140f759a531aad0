"""The emulated benches that the suite runs on when it is given none."""

from itertools import product

import testbed

BRIDGES = {"bs.board.uri": "serial:any", "ms.board.uri": "serial:any"}
BOARDS = {"hosts": ("uca8", {}), "bridges": ("uca8", BRIDGES), "phaser": ("phaser", {})}
LARGE_BOARDS = {"bridges16": ("uca16", BRIDGES)}
CHOICES = (
    {name: {"emulator.radio_range": name} for name in ("stock", "unlocked")},
    {"ip": {}, "usb": {"bs.radio.uri": "usb:any", "ms.radio.uri": "usb:any"}},
    {name: {"emulator.start": name} for name in ("fresh", "used")},
    {f"{khz}kHz": {"signal.scs_khz": khz} for khz in (15, 30, 120)},
    {"amplified": {}, "passive": {"emulator.amplifier_gain_db": 0}},
)
# Between them these make every choice.
COVERING = (
    "hosts-stock-usb-used-120kHz-amplified",
    "bridges16-unlocked-ip-fresh-30kHz-amplified",
    "phaser-stock-ip-used-15kHz-passive",
)
EVERY = (*map("-".join, product(BOARDS, *CHOICES)), COVERING[1])
# What the published timings assume. The emulator's own latencies are 0 unless it is given some.
LATENCIES = {"attribute_s": 1e-3, "serial_s": 1e-3, "buffer_s": 2.6e-3, "radio_bytes_per_s": 20e6}


def emulated_bench(name, has_latency):
    """Load the bench that `name` describes, as in "hosts-stock-usb-used-120kHz-amplified"."""
    boards, *chosen = name.split("-")
    profile, changes = (BOARDS | LARGE_BOARDS)[boards]
    for choices, choice in zip(CHOICES, chosen, strict=True):
        changes = changes | choices[choice]
    if has_latency:
        changes = changes | {f"emulator.{key}": value for key, value in LATENCIES.items()}
    return testbed.load_bench(profile, changes)
