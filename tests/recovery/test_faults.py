"""A scheme that raises, hangs or names no pair ends the run, with a message at its own line."""

import itertools
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import testbed
from testbed.core.bench_file import change_bench
from testbed.core.events import Triggered
from testbed.recovery.time_limit import Overdue, time_limit
from tests.recovery.own import outcome, quick_bench, scheme_file

SEARCH = "def search(self, failed, usable_db, misses):"
FINE = f"{SEARCH}\n    yield [(0, 0)]\n"
LOOK = "def look_around(self, serving, readings):"
PREFER = f"{FINE}{LOOK}\n    yield [(0, 0)]\ndef prefer(self, readings):  # here\n"
HUNG = "hung in search: it did not return within 1 s"


def faulty(folder, body, top=""):
    """Give the scheme's name, and how a message about the line marked `# here` must start."""
    indented = "".join(f"    {line}\n" for line in body.splitlines())
    text = f"import itertools, sys, time, testbed\n{top}\nclass Faulty(testbed.Scheme):\n{indented}"
    file = scheme_file(folder, text)
    (line,) = (number for number, each in enumerate(text.splitlines(), 1) if "# here" in each)
    return f"{file}:Faulty", f"{file}:{line}: the scheme Faulty "


def assert_fails(folder, body, words, changes=None, top=""):
    name, start = faulty(folder, body, top)
    with pytest.raises(testbed.SchemeError) as failure:
        testbed.compare(quick_bench(changes), schemes=name, out=folder / "run")
    assert str(failure.value).startswith(start)
    assert words in str(failure.value)
    manifest = testbed.open_run(folder / "run").manifest
    assert (manifest.status, start in manifest.error) == ("failed", True)
    assert manifest.result["code"]["Faulty"]["name"] == name


@pytest.mark.parametrize(
    "hook",
    ["__init__", "reset", "observe", "upkeep", "anticipate", "partner", "train", "updated_model"],
)
def test_an_error_in_any_method(hook, tmp_path):
    body = f"{FINE}def {hook}(self, *_):\n    1 / 0  # here"
    assert_fails(tmp_path, body, f"raised ZeroDivisionError in {hook}")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("yield [{}['key']]", "raised KeyError in search: 'key'"),
        ("yield self.context.rng.choice([])", "raised ValueError"),  # inside a library
        ("yield sys.exit(0)", "called sys.exit(0) in search"),
        ("yield [(16, 0)]", "(16, 0), which does not exist (BS beams are 0 to 15"),
        ("yield [(0, -1)]", "(0, -1), which does not exist"),
        ("yield [(0, 1.5)]", "(0, 1.5), which is not a pair"),
        ("yield [(True, 1)]", "not a pair"),
        ("yield [(0, 1, 2)]", "not a pair"),
        ("yield [{0, 1}]", "not a pair"),
        ("yield ['01']", "not a pair"),
        ("yield [None]", "not a pair"),
        ("yield (0, 1)", "gave (0, 1), not a list of pairs such as [(0, 1)]"),
        ("yield", "gave None, not a list of pairs"),
        ("yield itertools.repeat((0, 1))", "pairs in one list"),
        ("yield self.singly(failed, [(0, 1)])", "or `yield from` several lists"),
        ("while True: yield []", "hung: it gave 100000 empty lists"),
    ],
)
def test_a_search_that_goes_wrong(line, words, tmp_path):
    assert_fails(tmp_path, f"{SEARCH}\n    pass\n    {line}  # here", words)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"{SEARCH}  # here\n    pass", "returned None where it should yield"),
        (f"{FINE}def upkeep(self):  # here\n    return [(0, 8)]", "does not exist"),
        (f"{FINE}{LOOK}  # here\n    pass", "returned None where it should yield"),
        (f"{FINE}{LOOK}  # here\n    return [(0, 1)]", "returned one list of pairs"),
        (f"{FINE}{LOOK}\n    pass\n    yield [(16, 0)]  # here", "does not exist"),
        (f"{FINE}{LOOK}\n    yield [1 / 0]  # here", "ZeroDivisionError in look_around"),
        (f"{PREFER}    pass", "named None, which is not a pair"),
        (f"{PREFER}    return readings[0]", "that reading's `pair`, in prefer"),
        (f"{PREFER}    return readings[0].pair.bs ^ 1, 1", "which was not read in this step"),
        (f"{FINE}def partner(self):  # here\n    return 3", "not a pair"),
        (f"{FINE}def train(self, _):  # here\n    pass", "None, not a dictionary of arrays"),
        (f"{FINE}def train(self, _):  # here\n    return {{'a': object()}}", "real numbers"),
        (f"{FINE}def __init__(self, size):  # here\n    pass", "missing 1 required"),
    ],
)
def test_a_wrong_answer_is_blamed_on_its_method(body, words, tmp_path):
    assert_fails(tmp_path, body, words)


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ("import absent_library  # here", "raised ModuleNotFoundError in its import"),
        ("sys.exit(3)  # here", r"called sys.exit\(3\) in its import"),
        ("x = = 1  # here", "raised SyntaxError"),
        ("time.sleep(600)  # here", "hung in its import"),
    ],
)
def test_a_file_that_cannot_be_imported_starts_no_run(top, words, tmp_path, monkeypatch):
    monkeypatch.setattr("testbed.recovery.registry.SETUP_LIMIT_S", 1)
    name, start = faulty(tmp_path, FINE, top)
    with pytest.raises(testbed.SchemeError, match=words) as failure:
        testbed.run(quick_bench(), schemes=name, out=tmp_path / "run")
    assert str(failure.value).startswith(start)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("on_main_thread", [True, False])
@pytest.mark.parametrize(
    "hang",
    [
        "while True: sum(range(9)), time.sleep(0)  # here",
        "time.sleep(600)  # here",
        "while True:\n        try: time.sleep(600)  # here\n        except: pass",
    ],
)
def test_a_hang(hang, on_main_thread, tmp_path):
    handler = signal.getsignal(signal.SIGURG)
    arguments = (
        tmp_path,
        f"{SEARCH}\n    {hang}\n    yield",
        HUNG,
        {"experiment.scheme_timeout_s": 1},
    )
    if on_main_thread:
        assert_fails(*arguments)
    else:
        with ThreadPoolExecutor(1) as threads:
            threads.submit(assert_fails, *arguments).result()
    assert signal.getsignal(signal.SIGURG) == handler


def test_a_hang_caught_between_two_lines_of_a_loop_still_has_a_line():
    def spin():
        for number in itertools.count():
            if number % 2:
                number = 0

    with pytest.raises(Overdue) as overdue, time_limit(0.02) as call:
        call(spin)
    assert overdue.value.stack[-1][1] - spin.__code__.co_firstlineno in range(4)


def test_a_slow_training_is_no_hang_unless_it_is_given_a_limit(tmp_path):
    body = f"{FINE}def train(self, _):\n    time.sleep(1.5)  # here\n    return {{'a': 1}}"
    name, _ = faulty(tmp_path, body)
    bench = quick_bench({"experiment.scheme_timeout_s": 1})
    assert testbed.compare(bench, schemes=name, out=tmp_path / "slow")["model"]
    body = body.replace("1.5", "600")
    assert_fails(tmp_path, body, "hung in train", {"experiment.training_timeout_s": 0.1})


def test_the_first_of_two_schemes_is_still_timed(tmp_path):
    name, start = faulty(tmp_path, f"{FINE}def reset(self):\n    time.sleep(600)  # here")
    other = scheme_file(tmp_path, name="other.py")
    with testbed.EmulatedBoards(quick_bench({"experiment.scheme_timeout_s": 1})) as boards:
        bench = change_bench(boards.bench, {"experiment.learn_s": 0})
        with pytest.raises(testbed.SchemeError, match="hung in reset") as failure:
            testbed.run(bench, schemes=[name, f"{other}:Raster"], out=tmp_path / "run")
        assert str(failure.value).startswith(start)
        assert boards.transmitting == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [(lambda: 1 / 0, "raised"), (lambda: time.sleep(600), "hung"), (lambda: 99, "not exist")],
)
def test_the_transmitter_was_on_and_is_then_off(fault, words, tmp_path):
    on_air = []

    class Failing(testbed.Scheme):
        def upkeep(self):
            on_air.extend(boards.transmitting)
            return [(fault(), 0)]

        def search(self, failed, usable_db, misses):
            return ()

    changes = {"experiment.scheme_timeout_s": 1, "experiment.learn_s": 0}
    with (
        testbed.EmulatedBoards(quick_bench(changes)) as boards,
        pytest.raises(testbed.SchemeError, match=f"test_faults.py:.*{words}"),
    ):
        try:
            testbed.run(boards.bench, schemes=Failing, out=tmp_path)
        finally:
            assert ("bs_radio" in on_air, boards.transmitting) == (True, [])
    assert testbed.open_run(tmp_path).manifest.status == "failed"


def test_pairs_of_any_plain_kind_and_empty_lists_are_taken(tmp_path):
    class Loose(testbed.Scheme):
        def search(self, failed, usable_db, misses):
            kinds = tuple, list, np.array, lambda pair: (np.int32(pair.bs), np.uint8(pair.ms))
            for number, pair in enumerate(list(self.around(failed))[1:]):
                yield []
                yield np.array([pair]) if number % 5 == 4 else (kinds[number % 5](pair),)

    result = testbed.compare(quick_bench(), schemes=[Loose, "adjacent"], out=tmp_path)
    assert outcome(result, "Loose") == outcome(result, "adjacent")
    assert any(isinstance(event, Triggered) for event in testbed.open_run(tmp_path).events())


def test_off_the_main_thread_a_scheme_gives_the_same_result(tmp_path):
    name = f"{scheme_file(tmp_path)}:Raster"
    here = testbed.compare(quick_bench(), schemes=name, out=tmp_path / "here")
    with ThreadPoolExecutor(1) as threads:
        there = threads.submit(testbed.compare, quick_bench(), schemes=name, out=tmp_path / "there")
    assert outcome(there.result(), "Raster") == outcome(here, "Raster")


@pytest.mark.parametrize("rest", ["", "\n    yield [(0, 0)]"])
def test_a_list_that_is_returned_and_not_yielded(rest, tmp_path):
    body = f"{SEARCH}  # here\n    return [(0, 1), (0, 2)]{rest}"
    assert_fails(tmp_path, body, "`yield` a list of pairs")


def test_slips_that_would_go_unnoticed_are_refused(tmp_path):
    class Plain(testbed.Scheme):
        def search(self, failed, usable_db, misses):
            yield [(0, 0)]

    class Stepped(Plain):
        defaults = {"batch": 1}

    class Deaf(Plain):
        def obsreve(self, readings, purpose):
            pass

    with pytest.raises(testbed.InputError, match="bacth is 4; did you mean batch"):
        testbed.compare(quick_bench(), schemes=[Plain, Stepped], options={"bacth": 4}, out=tmp_path)
    with pytest.raises(testbed.InputError, match="obsreve; did you mean observe"):
        testbed.compare(quick_bench(), schemes=Deaf, out=tmp_path)
