"""A long run on emulated boards with random faults, in a scene whose truth is known."""

import faulthandler
import random
import socket
import threading
from collections import Counter
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
import tomli_w

import testbed
from testbed.bench.backends import hardware
from testbed.core.bench_file import change_bench
from testbed.core.events import EpisodeEnded, Fault, Probes, Resolved, Triggered
from testbed.core.readings import SOUND
from testbed.predictor.examples import Examples
from testbed.sim import air
from testbed.sim.snr_maps import SceneMaps
from tests.benches import IDEAL, cli_process, path_gain, trace_arrays
from tests.boards import SERIAL, USB
from tests.endurance.memory import in_use_mb, resident_mb
from tests.endurance.size import IS_FULL

PROBES, FAULTS = (50_000, 130) if IS_FULL else (2_500, 9)  # for each kind of board
STEP_S, STEPS = 0.4, 4000
PLL = {"ms.converter.synthesiser": "adf4159"}
OF_ANY_PORT = ["stall", "late_reply", "disconnect", "restart"]
OF_THE_MS_RADIO = ["short_buffer", "lose_samples", "hang", "open_feed", "tone", "other_cell"]


class DoneError(Exception):
    pass


def two_paths_in_turn(folder, boards):
    gains = path_gain(20, 64) * np.resize([[1, 0.01], [0.01, 1]], (STEPS, 2))
    arrays = trace_arrays(gains, (90, 135), (180, 247.5), step_s=STEP_S) | {"carrier_hz": 10e9}
    np.savez(folder / "trace.npz", **arrays)
    changes = {
        "sim": {"trace": {"file": folder / "trace.npz"}, "full_power_dbm": 20},
        "trigger": {"threshold_se": 4},
        # Half the probes go on Mode I's sweeps, and half on searches and single readings.
        "experiment": {"learn_s": STEP_S * (PROBES // 520), "monitor_s": 0.05},
        "device_timeout_s": 0.25,
        "link": {"timeout_s": 0.4, "silence_s": 1, "rejoin_s": 60},
    }
    return testbed.load_bench("uca8", changes | IDEAL | boards)


class Bs:
    """`testbed bs`, which can be killed and started again on its port."""

    def __init__(self, bench, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
        self._file, self._running, self._starting = folder / "bs.toml", ExitStack(), None
        self._file.write_text(tomli_w.dumps(bench.model_dump(mode="json", exclude_none=True)))
        self._start()

    def _start(self):
        arguments = "bs", self._file, "--listen", self.address, "--json"
        for _ in range(5):  # as a supervisor would: it refuses to start on a board that is away
            process = self._running.enter_context(cli_process(*arguments))
            if process.stdout.readline():
                break
            print(process.stderr.read())
        threading.Thread(target=process.stderr.read, daemon=True).start()

    def restart(self):
        self.close()
        self._starting = threading.Thread(target=self._start)
        self._starting.start()

    def close(self):
        if self._starting:
            self._starting.join()
        self._running.close()


class Soak:
    """An event consumer that injects the faults, and judges each reading by the scene."""

    def __init__(self, bench, boards, bs, seed):
        self.probes, self.injected, self.counts, self.wrong = 0, Counter(), Counter(), []
        self.megabytes, self._boards, self._bs, self._rng = [], boards, bs, random.Random(seed)
        self._due = sorted(self._rng.sample(range(300, PROBES - 600), FAULTS))
        self._kinds = [("bs", "killed")] + [
            (port, kind)
            for port, target in boards.ports.items()
            for kind in OF_ANY_PORT
            + ["garble"] * target.uri.startswith("serial")
            + OF_THE_MS_RADIO * 2 * (port == "ms_radio")
            + ["lose_lock"] * 2 * (port == "ms_array" and bool(boards.nodes["ms"].synthesiser))
        ]
        maps = SceneMaps(
            change_bench(bench, {"experiment.monitor_s": STEP_S}), boards.world.scene, 1
        )
        self._maps, self._is_false = cache(maps.at), False
        self.learnt = Examples(bench.grid)

    def __call__(self, event):
        faulthandler.dump_traceback_later(120, exit=True)  # a hang ends the process, with a trace
        self.counts[event.outcome if isinstance(event, Resolved) else event.kind] += 1
        self._learn(event)
        if isinstance(event, EpisodeEnded):  # the MS is about to leave, and join for the next phase
            for port in self._boards.ports:
                self._strike(port, self._rng.choice(OF_ANY_PORT))
        elif isinstance(event, Probes):
            self._judge(event)
            self.probes += len(event.ms)
            self._inject()
        elif isinstance(event, Triggered):
            truths_db = self._truths_db(event.pair, event.time_s)
            self._is_false = min(truths_db) > event.threshold_db + 2
        elif isinstance(event, Resolved) and self._is_false and event.outcome != "fault":
            self.wrong.append(event)
        elif isinstance(event, Fault):
            self.megabytes.append((in_use_mb(), resident_mb()))

    def _learn(self, event):
        """Only true blockage may be learnt from, and the way out must be the scene's."""
        self.learnt(event)
        while self.learnt.found:
            self.counts["learnt"] += 1
            example = self.learnt.found.pop()
            best = np.unravel_index(example.levels_db.argmax(), example.levels_db.shape)
            if self._is_false or max(self._maps(side)[best] for side in (0, 1)) < 8:
                self.wrong.append(("learnt", event))

    def _truths_db(self, pair, time_s):
        """A reading beside a change of scene may be of either side."""
        return [self._maps(int((time_s + aside_s) / STEP_S) % 2)[pair] for aside_s in (-1e-3, 1e-3)]

    def _judge(self, event):
        for reading in (each for each in event.readings() if each.status in SOUND):
            truths_db = self._truths_db(reading.pair, reading.time_s)
            is_too_strong = reading.level_db > max(*truths_db, 3) + 2
            is_too_weak = min(truths_db) > 8 and reading.level_db < min(truths_db) - 2
            if is_too_strong or (is_too_weak and truths_db[0] == truths_db[1]):
                self.wrong.append((event.purpose, reading, truths_db))

    def _inject(self):
        if self._due and self.probes >= self._due[0]:
            self._due.pop(0)
            is_first = not self.injected  # so that even the short soak has one
            self._strike(*(self._kinds[0] if is_first else self._rng.choice(self._kinds)))
        if self.probes >= PROBES and not self._due:
            raise DoneError

    def _strike(self, port, kind):
        self.injected[kind] += 1
        if kind == "killed":
            self._bs.restart()
            return
        rng = self._rng
        seconds = 10 ** rng.uniform(-6.5, -3) if kind == "lose_samples" else rng.uniform(0.05, 0.6)
        self._boards.inject(port, kind, seconds, after=rng.randrange(3))


@pytest.mark.parametrize(
    ("boards", "seed"), [(PLL, 1), (SERIAL | USB, 2)], ids=["stock", "bridges"]
)
def test_no_fault_spoils_a_reading_or_passes_for_blockage(tmp_path, monkeypatch, boards, seed):
    bench = two_paths_in_turn(tmp_path, boards)
    # The emulator's cache of filters is bounded, but would look like a leak while it fills.
    monkeypatch.setattr(air, "_sampler", air._sampler.__wrapped__)
    with testbed.EmulatedBoards(bench) as emulated, ExitStack() as stack:
        stack.callback(faulthandler.cancel_dump_traceback_later)
        stack.callback((bs := Bs(emulated.bench, tmp_path)).close)
        monkeypatch.setattr(hardware, "WallClock", lambda: emulated.clock)  # the scene's time
        soak = Soak(bench, emulated, bs, seed)
        live = change_bench(emulated.bench, {"link.address": bs.address, "experiment.hold_s": 1e6})
        with pytest.raises(DoneError):
            testbed.run(live, schemes="adjacent", out=tmp_path / "run", on_event=soak)
    fired = emulated.fired + Counter(killed=soak.injected["killed"])
    quarter = max(len(soak.megabytes) // 4, 1)
    early, late = soak.megabytes[quarter:][:quarter], soak.megabytes[-quarter:]
    grown_mb, resident_grown_mb = np.median(late, axis=0) - np.median(early, axis=0)
    print(f"\n{soak.probes} probes, {dict(fired)}, {dict(soak.counts)}")
    print(f"{grown_mb:+.1f} MB in use, {resident_grown_mb:+.1f} MB resident")
    assert soak.wrong == [], "\n".join(map(str, soak.wrong))
    assert fired.total() >= (100 if IS_FULL else 6)  # one on a quiet port may never get its chance
    assert soak.counts["recovered"] > 5
    assert soak.counts["learnt"] > 20 or not IS_FULL  # faults fill a short Mode I
    assert grown_mb < 2
    assert emulated.damage == []
