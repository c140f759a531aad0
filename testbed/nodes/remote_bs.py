"""The BS as the MS sees it over the link."""

import time
from collections.abc import Callable
from contextlib import suppress

from testbed.core.config import Bench
from testbed.core.errors import LinkError, SwitchedOffError, bad_value
from testbed.core.interfaces import Complex, CorrectionAim
from testbed.core.readings import NO_BEAM
from testbed.link.client import Client
from testbed.link.messages import (
    Answer,
    Apply,
    Start,
    Stop,
    from_weights,
    select,
    to_weights,
)
from testbed.nodes.shared_settings import ONE_RADIO_TWICE, require_agreement, shared_settings

_RETRY_S = 0.05


class RemoteBs:
    """Sends the BS only what changes its beam, and a heartbeat that keeps it transmitting."""

    def __init__(
        self, bench: Bench, link: Client, heed_off: Callable[[], None] = lambda: None
    ) -> None:
        self.heed_off = heed_off  # raises if `testbed off` has been run on this computer
        self._bench = bench
        self._link = link
        self._terms = shared_settings(bench)
        self._own_weights = Apply(weights=[])  # the command that puts it on NO_BEAM
        self._beam: int | None = None
        self._asked: int | None = None
        self._heartbeat_s = bench.link.silence_s / 4
        self._heartbeat_due_s = 0.0

    @property
    def may_have_muted(self) -> bool:
        """Whether the BS has heard nothing for so long that it has muted, or soon will."""
        return time.monotonic() > self._heartbeat_due_s + self._heartbeat_s

    def join(self, radio_serial: str) -> Answer:
        """Wait for the BS to come up, to mend, or to give up on an earlier MS."""
        self._beam = self._asked = None
        deadline_s = time.monotonic() + self._bench.link.rejoin_s
        while True:
            try:
                return self._start(radio_serial)
            except LinkError:
                self.heed_off()
                if time.monotonic() >= deadline_s:
                    raise

    def leave(self) -> None:
        """Tell the BS to stop transmitting."""
        self._beam = self._asked = None
        with suppress(LinkError):  # a BS that did not hear this mutes by itself
            self._link.request(Stop())

    def ask(self, beam: int, verify: bool = False) -> None:
        """Set the BS switching. With `verify` it also makes sure that its boards are sound."""
        is_new = beam not in (self._beam, self._asked)
        if is_new and beam == NO_BEAM:
            self._link.send(self._own_weights)
            self._answer()
        if verify or is_new or time.monotonic() > self._heartbeat_due_s:
            self._link.send(select(beam, verify))
            self._beam, self._asked = None, beam

    def wait(self) -> None:
        """Wait for the answer to `ask`, which proves that the BS has been on since the join."""
        if (beam := self._asked) is not None:
            self._answer()
            self._beam = beam

    def apply(self, weights: Complex, aim: CorrectionAim | None = None) -> Complex:
        """Put the BS on these weights, which NO_BEAM then stands for. Returns them as made."""
        self._own_weights = Apply(weights=to_weights(weights), correct_for=aim)
        self._link.send(self._own_weights)
        made = from_weights(self._answer().weights or [])
        self._beam = NO_BEAM
        return made

    def _answer(self) -> Answer:
        self._beam = self._asked = None
        answer = self._link.answer()
        if answer.refusal == "switched_off":
            raise SwitchedOffError
        if answer.refusal:
            raise LinkError(answer.detail or f"the BS at {self._link.address} restarted or muted")
        self._heartbeat_due_s = time.monotonic() + self._heartbeat_s
        return answer

    def _start(self, radio_serial: str) -> Answer:
        try:
            answer = self._link.request(Start(terms=self._terms, radio_serial=radio_serial))
        except LinkError as error:
            remedy = "start it with `testbed bs`, and check link.address and link.keys"
            raise LinkError(f"{error}; {remedy}") from None
        self._refuse_mismatch(answer)
        self._heartbeat_due_s = time.monotonic() + self._heartbeat_s
        if answer.refusal == "switched_off":
            raise SwitchedOffError
        if answer.refusal == "same_radio":
            raise bad_value(self._bench.source, "ms.radio's serial", radio_serial, ONE_RADIO_TWICE)
        if answer.refusal:
            time.sleep(_RETRY_S)
            busy = f"the BS at {self._link.address} is serving another MS; stop that one"
            raise LinkError(answer.detail or busy)
        return answer

    def _refuse_mismatch(self, answer: Answer) -> None:
        if answer.terms is not None:
            require_agreement(self._bench.source, self._terms, answer.terms, self._link.address)
