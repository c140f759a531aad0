"""GRBL 1.1's `$` settings, for its driver and its emulator. Those of an axis are the X axis's."""

STATUS_MASK = 10  # bit 0: MPos instead of WPos; bit 1: free buffer space
REPORT_INCHES = 13
SOFT_LIMITS = 20
HARD_LIMITS = 21
HOMING = 22
HOMING_DIRECTION = 23  # bit 0: X homes to its negative end
HOMING_FEED = 24  # mm/min
HOMING_SEEK = 25  # mm/min
PULL_OFF = 27  # mm
STEPS_PER_MM = 100
MAX_RATE = 110  # mm/min
ACCELERATION = 120  # mm/s2
MAX_TRAVEL = 130  # mm
Z_MAX_TRAVEL = 132  # mm

MM_PER_INCH = 25.4
SEARCH_TRAVELS = 1.5  # homing gives up after this many times an axis's travel (limits.c)

# defaults.h, DEFAULTS_GENERIC. GRBL stores those that are integers here in whole numbers.
STOCK: dict[int, float] = {
    **{0: 10, 1: 25, 2: 0, 3: 0, 4: 0, 5: 0, 6: 0, 10: 1, 11: 0.01, 12: 0.002, 13: 0},
    **{20: 0, 21: 0, 22: 0, 23: 0, 24: 25.0, 25: 500.0, 26: 250, 27: 1.0, 30: 1000, 31: 0, 32: 0},
    **dict.fromkeys((100, 101, 102), 250.0),
    **dict.fromkeys((110, 111, 112), 500.0),
    **dict.fromkeys((120, 121, 122), 10.0),
    **dict.fromkeys((130, 131, 132), 200.0),
}


def away_from_home(settings: dict[int, float]) -> int:
    """Return the sign of a move away from the end at which the X axis homes."""
    return 1 if int(settings[HOMING_DIRECTION]) & 1 else -1
