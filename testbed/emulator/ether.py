"""Makes a radio's samples: from the BS's converters, through both arrays and the scene."""

import math
from typing import NamedTuple

import numpy as np

from testbed.core.config import Bench
from testbed.core.devices import RadioSettings
from testbed.core.interfaces import Complex, Real
from testbed.emulator.ad9361 import Transceiver
from testbed.emulator.adar1000 import RX, TX
from testbed.emulator.array_board import Live
from testbed.emulator.cascade import THERMAL_DBFS, Cascade
from testbed.emulator.hb100 import Hb100
from testbed.emulator.intruders import Intruders
from testbed.emulator.node import EmulatedNode
from testbed.emulator.own_signal import OwnSignal, digital_signal
from testbed.emulator.passband import passed
from testbed.emulator.port import Faults
from testbed.sim.air import Air
from testbed.sim.devices import NOISE_DBFS, digitise
from testbed.sim.emission import Emission
from testbed.sim.scene import Stream, generator
from testbed.sim.world import World

_AGC_TARGET_DBFS = -11  # between the kernel's two inner thresholds
Timeline = list[tuple[float, Live]]  # what an array does from each time on


class _Stretch(NamedTuple):
    """A part of a capture in which the array holds still."""

    start_s: float
    samples: slice
    live: Live | None


class Ether:
    """The signal path between the emulated radios. The MS hears the BS, but not the reverse."""

    def __init__(self, bench: Bench, world: World) -> None:
        self.air = Air(bench, world)
        self._cascade = Cascade(bench.emulator)
        self._noise = generator(bench.seed, Stream.NOISE)
        self._intruders = Intruders(bench.signal.cell_id, np.random.default_rng(bench.seed))
        self._own = OwnSignal(bench.emulator.own_tx_loss_db)
        self._hb100 = None
        if hb100_hz := bench.emulator.hb100_hz:
            self._hb100 = Hb100(
                hb100_hz,
                bench.emulator.hb100_azimuth_deg,
                bench.ms.array,
                self.air.errors["ms"],
                bench.sim.ms_clock_ppm,
            )
        self._sent_key: object = None
        self._steering_key: object = None
        self._sent: tuple[RadioSettings, list[int], Complex] | None = None

    def counts(
        self,
        bs: EmulatedNode,
        node: EmulatedNode,
        faults: Faults,
        paths: list[int],
        start_s: float,
        count: int,
        timeline: Timeline,
    ) -> Real:
        """Make `count` samples at `node`, as paths x interleaved I and Q in converter counts."""
        for each in {bs, node}:
            if each.synthesiser:
                each.synthesiser.follow_faults(start_s)
        chip = node.radio.chips[0]
        tuned = RadioSettings(node.at_antenna_hz(chip.rx_lo_hz), node.sample_rate_hz, 0)
        hears = node is not bs and not faults.lasts("open_feed", start_s)
        if hears:
            self._update_emission(bs, tuned, chip)
        intruding = np.zeros(count, np.complex64)
        if faults.lasts("tone", start_s):
            intruding += self._intruders.tone(count)
        if faults.lasts("other_cell", start_s):
            intruding += self._intruders.other_cell(count)
        stretches = _stretches(timeline, start_s, tuned.sample_rate_hz, count) if hears else []
        rows = []
        for path in paths:
            signal, shares = self._from_array(node, path, tuned, stretches, intruding)
            rows.append(self._digitised(node, path, signal, shares, start_s))
        return np.array(rows)

    def _from_array(
        self,
        node: EmulatedNode,
        path: int,
        tuned: RadioSettings,
        stretches: list[_Stretch],
        intruding: Complex,
    ) -> tuple[Complex, Real]:
        """Return the signal at the radio's input, and the array's share of noise, by sample."""
        chip = node.radio.chips[path // 2]
        scale = np.float32(math.sqrt(self._cascade.signal))
        signal = np.zeros_like(intruding)
        shares = np.zeros(len(intruding), np.float32)
        if not chip.receives:
            return signal, shares
        for start_s, samples, live in stretches:
            if (weights := node.weights(RX, path, live)).any():
                shares[samples] = share = np.vdot(weights, weights).real
                count = samples.stop - samples.start
                signal[samples] = self.air.receive(tuned, scale * weights, start_s, count)
                signal[samples] += scale * np.sqrt(share) * intruding[samples]
                if self._hb100:
                    signal[samples] += self._hb100.receive(
                        tuned, chip.rx_bandwidth_hz, scale * weights, start_s, count
                    )
        return signal.conj() if node.inverts else signal, shares

    def _digitised(
        self, node: EmulatedNode, path: int, signal: Complex, shares: Real, start_s: float
    ) -> Real:
        if (digital := digital_signal(node.radio, path, len(signal))) is not None:
            return digital
        chip = node.radio.chips[path // 2]
        signal = self._own.added(node.radio, path, signal, start_s)
        if chip.gain_mode[path % 2] != "manual":
            lowest_db, highest_db = chip.rx_gain_range_db()
            level = np.mean(self._cascade.noise(shares, highest_db) + np.abs(signal) ** 2)
            wanted_db = round(_AGC_TARGET_DBFS - THERMAL_DBFS - 10 * math.log10(level))
            chip.rx_gain_db[path % 2] = float(np.clip(wanted_db, lowest_db, highest_db))
        gain_db = chip.rx_gain_db[path % 2]
        noise = self._cascade.noise(shares, gain_db)
        return digitise(signal, gain_db + THERMAL_DBFS - NOISE_DBFS, self._noise, noise)

    def _update_emission(
        self, bs: EmulatedNode, tuned: RadioSettings, receiver: Transceiver
    ) -> None:
        carrier_hz = bs.at_antenna_hz(bs.radio.chips[0].tx_lo_hz)
        has_lo = bs.tx_path_is_on or not bs.synthesiser
        key = bs.radio, bs.radio.changes, has_lo, carrier_hz, tuned, receiver.rx_bandwidth_hz
        if key != self._sent_key:
            self._sent_key = key
            self._steering_key = None
            bandwidth_hz = receiver.rx_bandwidth_hz
            self._sent = _within_reach(bs, carrier_hz, tuned, bandwidth_hz) if has_lo else None
        if (steering := bs.board.changes if bs.board else 0) != self._steering_key:
            self._steering_key = steering
            emission = None
            if self._sent:
                settings, paths, samples = self._sent
                weights = np.stack([bs.weights(TX, path) for path in paths], axis=1)
                emission = Emission(settings, weights, samples)
            self.air.radiate(emission)


def _stretches(timeline: Timeline, start_s: float, rate_hz: float, count: int) -> list[_Stretch]:
    if not timeline:
        return [_Stretch(start_s, slice(0, count), None)]
    edges = [round(min(max((at_s - start_s) * rate_hz, 0), count)) for at_s, _ in timeline]
    return [
        _Stretch(start_s + first / rate_hz, slice(first, end), live)
        for (_, live), first, end in zip(timeline, edges, [*edges[1:], count], strict=True)
        if end > first
    ]


def _within_reach(
    bs: EmulatedNode, carrier_hz: float, tuned: RadioSettings, bandwidth_hz: float
) -> tuple[RadioSettings, list[int], Complex] | None:
    """Return the part of the BS's signal that passes the receiver's filter, at its sample rate."""
    paths = list(bs.station.radio.channels)
    samples = bs.radio.at_antenna_ports()[paths]
    heard = passed(
        samples.conj() if bs.inverts else samples,
        bs.radio.tx.rate_hz * bs.clock_factor,
        carrier_hz - tuned.carrier_hz,
        tuned.sample_rate_hz,
        bandwidth_hz,
    )
    if heard is None:
        return None
    return RadioSettings(tuned.carrier_hz + heard.offset_hz, heard.rate_hz, 0), paths, heard.samples
