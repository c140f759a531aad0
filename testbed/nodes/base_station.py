"""The BS: repeats the burst on whichever beam its one MS names, and only while that MS is alive."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from testbed.core.config import Bench
from testbed.core.devices import Device, Stager, SteerableArray, Transmitter, takes_weights
from testbed.core.errors import DeviceError, SwitchedOffError
from testbed.core.readings import NO_BEAM
from testbed.link.messages import DONE, Answer, Command, Start, from_weights, to_weights
from testbed.nodes.shared_settings import first_difference, radio_settings, shared_settings
from testbed.nodes.silence import at_once
from testbed.nodes.stored_beams import load_codebook
from testbed.nodes.weights import for_channels
from testbed.phy import ssb
from testbed.phy.codebook import Codebook

log = logging.getLogger(__name__)
_REMEMBERED_CLIENTS = 64
T = TypeVar("T")


class BaseStation:
    """`heed_off` raises SwitchedOffError when `testbed off` has been run on this computer."""

    def __init__(
        self,
        bench: Bench,
        radio: Transmitter,
        array: SteerableArray,
        heed_off: Callable[[], None] = lambda: None,
        wall_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self._radio, self._array, self._wall_s = radio, array, wall_s
        self._terms, self._silence_s = shared_settings(bench), bench.link.silence_s
        self._burst = ssb.burst(bench.signal.cell_id)[None]
        self._client: str | None = None
        self._beam: int | None = None
        self._heard_s, self._heed_off, self._is_digital = 0.0, heed_off, bench.bs.is_digital
        self._known: deque[str] = deque(maxlen=_REMEMBERED_CLIENTS)
        self._stopped: set[str] = set()
        # The board that is being asked, and a lock that keeps `mute_if_held_up` off that one.
        self._asking: Device | None = None
        self._gate = threading.Lock()
        self._must_let_go = self._is_sweeping = False
        self.silence()  # a killed predecessor may have left the radio on
        self._settings = radio.configure(radio_settings(bench, bench.bs.tx_gain_db))
        codebook = Codebook.of(bench.bs.array, bench.signal.carrier_hz).weights
        self._beams, self._elements = range(len(codebook)), codebook.shape[1]
        load_codebook(array, codebook, bench.source, "bs")

    def handle(self, client: str, command: Command) -> Answer:
        """Carry out one MS's command, or say why not. A fault of a board becomes a refusal."""
        self._notice_abandonment()
        if client in self._stopped:
            return Answer(refusal="switched_off")
        try:
            answer = self._obey(client, command)
        except SwitchedOffError:  # perhaps long ago, and so not meant for an MS that is new
            self._switch_off()
            self._known.append(client)
            return self.handle(client, command)
        except DeviceError as error:
            log.warning("fault: %s", error)
            self._client, self.may_be_on = None, True
            answer = Answer(refusal="fault", detail=str(error))
        if command.kind == "start" and client not in self._known:
            self._known.append(client)
        if client == self._client:
            self._heard_s = self._wall_s()
        return answer

    def stage_next(self) -> None:
        """Use the time between requests: after two beams in a row, get the third ready."""
        is_due, self._is_sweeping = self._is_sweeping, False
        if is_due and self._client and self._beam is not None and isinstance(self._array, Stager):
            try:
                self._ask(self._array, self._array.stage, self._beam + 1)
            except DeviceError as error:
                log.warning("fault: %s", error)
                self._client = None

    def mute_if_held_up(self) -> None:
        """From another thread: if one board has held the BS for `silence_s`, silence the other."""
        with self._gate:
            if self._asking and self._is_abandoned() and not self._is_digital:
                self._client = None
                with suppress(DeviceError):  # it is tried again once the BS is free
                    (self._radio.mute if self._asking is self._array else self._array.go_safe)()

    def mute_if_abandoned(self) -> None:
        """Mute if the MS has gone quiet, and keep trying if a fault has cut the radio off."""
        self._notice_abandonment()
        try:
            if self.may_be_on and not self._client:
                self.silence()
        except DeviceError as error:
            log.warning("cannot mute yet: %s", error)
        if self._must_let_go and not self._client:  # so that `off` can reach boards on USB
            self._radio.close()
            self._array.close()
            self._must_let_go = self.may_be_on

    def silence(self) -> None:
        """Mute the radio and switch the array off, and forget the MS."""
        self._client, self._beam, self.may_be_on = None, None, True
        if self._is_digital:  # its array is its radio
            self._radio.mute()
        else:
            at_once(self._radio.mute, self._array.go_safe)
        self.may_be_on = False

    def _ask(self, board: Device, method: Callable[..., T], *arguments: object) -> T:
        """Call a board, and let `mute_if_held_up` see which one the BS is waiting for."""
        self._asking = board
        try:
            return method(*arguments)
        finally:
            with self._gate:
                self._asking = None

    def _is_abandoned(self) -> bool:
        return self._client is not None and self._wall_s() - self._heard_s > self._silence_s

    def _notice_abandonment(self) -> None:
        try:
            self._heed_off()
        except SwitchedOffError:
            self._switch_off()
        if self._is_abandoned():
            self._client = None
            log.info("muting: nothing from the MS for %g s", self._silence_s)

    def _switch_off(self) -> None:
        """Every MS that has asked for it so far is refused from now on. A new one is served."""
        log.info("muting: `testbed off` was run")
        self._client, self._stopped, self._must_let_go = None, set(self._known), True

    def _obey(self, client: str, command: Command) -> Answer:
        if command.kind == "start":
            return self._start(client, command)
        if client != self._client:
            return Answer(refusal="not_started")
        if command.kind == "apply":
            if not takes_weights(self._array) or len(command.weights) != self._elements:
                return Answer(refusal="no_such_beam")
            weights = for_channels(self._array, from_weights(command.weights), command.correct_for)
            self._beam = NO_BEAM
            return Answer(weights=to_weights(self._ask(self._array, self._array.apply, weights)))
        if command.kind == "stop":
            log.info("muting: the MS left")
            self.silence()
            return DONE
        if command.beam not in self._beams and command.beam != self._beam:
            return Answer(refusal="no_such_beam")
        if command.beam != self._beam:
            self._ask(self._array, self._array.select, command.beam)
            self._is_sweeping = command.beam - 1 == self._beam
            self._beam = command.beam
        if command.verify:
            for board in (self._radio, self._array):
                self._ask(board, board.check)
        return DONE

    def _start(self, client: str, command: Start) -> Answer:
        if first_difference(self._terms, command.terms):
            return Answer(refusal="mismatch", terms=self._terms)
        if self._client not in (None, client):
            return Answer(refusal="busy")
        devices = {}
        for name, board in (("bs_radio", self._radio), ("bs_array", self._array)):
            devices[name] = self._ask(board, board.identity)
        if not takes_weights(self._array):
            devices["bs_array"] = devices["bs_array"] | {"takes_weights": "no"}
        if command.radio_serial == devices["bs_radio"].get("serial"):
            return Answer(refusal="same_radio")
        if self.may_be_on and not self._client:  # the watchdog or `off` may have been at the boards
            self.silence()
        self._client, self.may_be_on = None, True  # setting up may take longer than `silence_s`
        self._array.select(0)
        self._radio.transmit(self._burst)
        self._heard_s, self._beam, self._must_let_go = self._wall_s(), 0, False
        self._client = client
        log.info("transmitting for an MS")
        return Answer(tx_gain_db=self._settings.gain_db, devices=devices)
