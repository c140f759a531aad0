"""The BS: repeats the burst on whichever beam its one MS names, and only while that MS is alive."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

from testbed.core.config import Bench
from testbed.core.errors import DeviceError
from testbed.core.interfaces import Beamformer, Transmitter
from testbed.link.messages import DONE, Answer, Command, Start, from_weights, to_weights
from testbed.nodes.terms import radio_settings, terms_of
from testbed.phy import ssb
from testbed.phy.codebook import Codebook

log = logging.getLogger(__name__)


class BaseStation:
    def __init__(
        self,
        bench: Bench,
        radio: Transmitter,
        array: Beamformer,
        wall_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self._radio, self._array, self._wall_s = radio, array, wall_s
        self._terms, self._silence_s = terms_of(bench), bench.link.silence_s
        self._burst = ssb.burst(bench.signal.cell_id)[None]
        self._client: str | None = None
        self._beam: int | None = None
        self._heard_s = 0.0
        self.silence()  # a killed predecessor may have left the radio on
        self._settings = radio.configure(radio_settings(bench, bench.bs.tx_gain_db))
        codebook = Codebook.of(bench.bs.array, bench.signal.carrier_hz).weights
        self._beams, self._elements = range(len(codebook)), codebook.shape[1]
        array.load(codebook)

    def handle(self, client: str, command: Command) -> Answer:
        try:
            answer = self._obey(client, command)
        except DeviceError as error:
            log.warning("fault: %s", error)
            self._client, self._may_be_on = None, True
            return Answer(refusal="fault", detail=str(error))
        if client == self._client:
            self._heard_s = self._wall_s()
        return answer

    def mute_if_abandoned(self) -> None:
        """Also keeps trying to mute a radio that a fault has cut off."""
        if self._client and self._wall_s() - self._heard_s > self._silence_s:
            self._client = None
            log.info("muting: nothing from the MS for %g s", self._silence_s)
        if self._may_be_on and not self._client:
            try:
                self.silence()
            except DeviceError as error:
                log.warning("cannot mute yet: %s", error)

    def silence(self) -> None:
        self._client, self._beam, self._may_be_on = None, None, True
        with ExitStack() as both:  # so that one failing does not skip the other
            both.callback(self._array.go_safe)
            self._radio.mute()
        self._may_be_on = False

    def _obey(self, client: str, command: Command) -> Answer:
        if command.kind == "start":
            return self._start(client, command)
        if client != self._client:
            return Answer(refusal="not_started")
        if command.kind == "apply":
            if len(command.weights) != self._elements:
                return Answer(refusal="no_such_beam")
            self._beam = None
            return Answer(weights=to_weights(self._array.apply(from_weights(command.weights))))
        if command.kind == "stop":
            log.info("muting: the MS left")
            self.silence()
            return DONE
        if command.beam not in self._beams:
            return Answer(refusal="no_such_beam")
        if command.beam != self._beam:
            self._array.select(command.beam)
            self._beam = command.beam
        if command.verify:
            self._radio.check()
            self._array.check()
        return DONE

    def _start(self, client: str, command: Start) -> Answer:
        if command.terms != self._terms:
            return Answer(refusal="mismatch", terms=self._terms)
        if self._client not in (None, client):
            return Answer(refusal="busy")
        devices = {"bs_radio": self._radio.identity(), "bs_array": self._array.identity()}
        if command.radio_serial == devices["bs_radio"].get("serial"):
            return Answer(refusal="same_radio")
        self._client, self._beam, self._may_be_on = client, 0, True
        self._array.select(0)
        self._radio.transmit(self._burst)
        log.info("transmitting for an MS")
        return Answer(tx_gain_db=self._settings.gain_db, devices=devices)
