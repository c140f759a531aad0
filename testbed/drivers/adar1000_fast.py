"""ADAR1000 arrays that save round trips: by fetching beams ahead, or by playing timed lists."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import override

from testbed.core.devices import Pace, Stager, Stepper
from testbed.core.interfaces import Complex, Index, Real
from testbed.drivers import adar1000_registers as reg
from testbed.drivers.adar1000 import Adar1000Array
from testbed.drivers.adar1000_bus import BridgeBus


class HostedArray(Adar1000Array, Stager):
    """An array behind a Linux host. Each register costs a round trip, so it fetches ahead."""

    @override
    def stage(self, beam: int) -> None:
        # A fetched beam shows only once it is latched.
        if self._from_ram and (position := self._positions.get(beam)) is not None:
            with self._connection as bus:
                bus.write(self._fetch(position))


class BridgedArray(Adar1000Array, Stepper):
    """A receiving array whose bridge steps through beam RAM on its own clock."""

    _listed: Sequence[int] = ()

    @override
    def list_beams(self, beams: Sequence[int]) -> None:
        with self._connection as bus:
            self._prepare(bus)
            absent = [beam for beam in dict.fromkeys(beams) if beam not in self._positions]
            held = self._borrow(self._beams[absent], keeping=beams)
            self._positions.update(zip(absent, held, strict=True))
            self._listed = [self._positions[beam] for beam in beams]

    @override
    def list_patterns(self, weights: Complex) -> Complex:
        words, made = self._encode(weights)
        with self._connection as bus:
            self._prepare(bus)
            self._listed = self._borrow(words, keeping=())
        return made

    @override
    def start_list(self, lead_s: float, pace: Pace) -> None:
        with self._connection as bus:
            assert isinstance(bus, BridgeBus)
            if not (self._on and self._from_ram):
                self._show(bus, self._fetch(self._listed[0]), from_ram=True)
            self._selected = None
            self._fetched = None
            self._registers = {}
            side = self._side
            bus.start_list(
                (lead_s, *pace),
                off=self._to_all(reg.SWITCH, reg.DRIVE_SWITCH),
                latch=self._to_all(reg.LATCH, side.latch),
                on=self._to_all(reg.SWITCH, reg.DRIVE_SWITCH | side.switch),
                fetches=[self._to_all(side.fetch, reg.FETCH | at)[0] for at in self._listed],
            )

    @override
    def finish_list(self) -> Real:
        with self._connection as bus:
            assert isinstance(bus, BridgeBus)
            return np.array(bus.finish_list()).reshape(-1, 2)

    def _borrow(self, words: Index, keeping: Sequence[int]) -> list[int]:
        """Store `words` at the top of RAM, and return their positions.

        A beam that loses its place is written to the registers when it is next selected.
        """
        if not len(words):
            return []
        kept = {self._positions.get(beam) for beam in keeping}
        taken = [at for at in reversed(range(reg.RAM_BEAMS)) if at not in kept][: len(words)]
        self._positions = {beam: at for beam, at in self._positions.items() if at not in taken}
        with self._connection as bus:
            self._store(bus, taken, words)
        return taken
