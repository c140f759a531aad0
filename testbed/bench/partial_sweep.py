"""First access with a given number of probes, for `sweep --probes` and scripts."""

from functools import partial
from itertools import islice

from numpy.random import Generator

from testbed.bench.session import Session
from testbed.core.errors import TestbedError
from testbed.core.events import SweepStarted
from testbed.core.readings import Reading
from testbed.phy.codebook import Codebooks
from testbed.recovery.access import FirstAccess
from testbed.recovery.access_probes import access_pairs

FEED_WAIT_S = 0.1
_TRIES = 5


def partial_sweep(
    session: Session, codebooks: Codebooks, rng: Generator, probes: int
) -> list[Reading]:
    """Read the `probes` pairs that first access names.

    A fault starts it again, because the false readings before one would mislead the rest.
    """
    for _ in range(_TRIES):
        if readings := _undisturbed(session, FirstAccess(codebooks, rng), probes):
            return readings
    raise TestbedError(
        f"{session.backend.bench.source}: a fault interrupted first access {_TRIES} times in a "
        "row; check the boards with `testbed doctor`"
    )


def _undisturbed(session: Session, access: FirstAccess, probes: int) -> list[Reading] | None:
    prober, clock = session.prober, session.backend.clock
    interruptions = prober.interruptions
    session.emit(SweepStarted(time_s=clock.now_s(), pairs=probes))
    readings: list[Reading] = []
    for pair in islice(access_pairs(access, readings), probes):
        while (reading := prober.probe([pair], "access")[0]).status == "dead_feed":
            clock.wait_until(clock.now_s() + FEED_WAIT_S)
        if prober.interruptions > interruptions:
            return None
        readings.append(reading)
    if session.backend.has_radios:  # these probes skip most of the checks that a sweep's make
        session.mobile.despite_faults(partial(session.mobile.verify, readings[-1].pair.bs))
    return readings if prober.interruptions == interruptions else None
