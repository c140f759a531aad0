"""`make test` runs these briefly, and `make endure` at full size."""

import os

IS_FULL = os.environ.get("TESTBED_ENDURANCE") == "full"
