"""Starts the MS on its opened devices, and a BS for it unless one runs on another host."""

from contextlib import ExitStack

from testbed.bench.backends.base import Backend
from testbed.bench.backends.radios import Rig
from testbed.bench.link_keys import keys_for
from testbed.bench.local_bs import local_bs
from testbed.core.addresses import DEFAULT_ADDRESS
from testbed.core.clock import WallClock
from testbed.core.config import Bench
from testbed.core.devices import Stager, SteerableArray, Stepper
from testbed.core.events import Emit
from testbed.core.interfaces import Clock
from testbed.core.outbox import Outbox
from testbed.link.client import Client
from testbed.nodes.early_sampler import EarlySampler
from testbed.nodes.gain import Gain
from testbed.nodes.mobile import Mobile
from testbed.nodes.remote_bs import RemoteBs
from testbed.nodes.sampler import Sampler
from testbed.nodes.shared_settings import radio_settings
from testbed.nodes.stored_beams import load_codebook
from testbed.nodes.timed_sampler import TimedSampler
from testbed.phy.codebook import Codebook


def start_ms(
    backend: Backend, rig: Rig, array: SteerableArray, stack: ExitStack, outbox: Outbox
) -> Mobile:
    """Make the MS. `array` is the rig's, seen through its calibration table."""
    bench, clock = backend.bench, backend.clock
    keys = keys_for(bench, "ms", bench.link.address or DEFAULT_ADDRESS)
    started = None
    if not bench.link.address:
        started = stack.enter_context(local_bs(rig.bench, has_boards=backend.uses_drivers))
    codebook = Codebook.of(bench.ms.array, bench.signal.carrier_hz).weights
    load_codebook(array, codebook, bench.source, "ms")  # while the BS starts
    address = started() if started else bench.link.address or ""
    link = Client(address, bench.link.timeout_s, keys, rig.hear)
    stack.callback(link.close)
    sampler = _sampler(bench, rig, clock, outbox)
    bs = RemoteBs(rig.bench, link, rig.heed_off)
    mobile = Mobile(
        bench.grid, bench.signal, bench.link.rejoin_s, sampler, array, bs, clock, outbox
    )
    stack.callback(mobile.leave)
    stack.callback(sampler.close)
    return mobile


def _sampler(bench: Bench, rig: Rig, clock: Clock, emit: Emit) -> Sampler:
    gain = Gain(rig.radio, radio_settings(bench, bench.ms.rx_gain_db))
    if isinstance(rig.array, Stepper):
        return TimedSampler(rig.radio, rig.array, gain, clock, emit)
    is_real_time = isinstance(clock, WallClock)
    if isinstance(rig.array, Stager) and is_real_time and bench.ms.board.stepping == "timed":
        return EarlySampler(rig.radio, rig.array, gain, clock)
    return Sampler(rig.radio, rig.array, gain, clock)
