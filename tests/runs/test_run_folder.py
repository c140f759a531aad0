import json

import pytest

from testbed.core.errors import InputError
from testbed.core.events import EpisodeStarted
from testbed.runs.reader import open_run
from testbed.runs.writer import RunWriter
from tests.benches import bench_with

EVENTS = [EpisodeStarted(time_s=time_s) for time_s in (1, 2, 3)]


@pytest.fixture
def folder(tmp_path):
    with RunWriter(tmp_path / "run", "run", bench_with({"seed": 9})) as journal:
        for event in EVENTS:
            journal(event)
    return journal.folder


def test_a_run_keeps_its_whole_bench_and_versions(folder):
    run = open_run(folder)
    assert (run.manifest.status, run.manifest.seed, run.manifest.backend) == ("completed", 9, "sim")
    assert run.bench.model_dump() == bench_with({"seed": 9}).model_dump()
    assert run.manifest.bench["trigger"]["omega_db"] == 2  # a default, written out
    assert {"python", "beam-testbed", "torch"} <= set(run.manifest.versions)
    assert list(run.events()) == EVENTS


def test_a_journal_cut_at_any_byte_gives_its_whole_lines(folder):
    whole = (folder / "events.jsonl").read_bytes()
    for length in range(len(whole)):
        (folder / "events.jsonl").write_bytes(whole[:length])
        assert list(open_run(folder).events()) == EVENTS[: whole[:length].count(b"}")]


def test_damage_before_the_end_is_not_passed_over(folder):
    file = folder / "events.jsonl"
    file.write_text(file.read_text().replace("2.0", '"soon"'))
    with pytest.raises(InputError, match=r"events.jsonl line 2: episode.time_s is 'soon'"):
        list(open_run(folder).events())


def test_a_run_is_never_overwritten(folder):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(InputError, match="never overwritten"):
        RunWriter(folder, "sweep", bench_with())
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize(("error", "status"), [(OSError, "failed"), (KeyboardInterrupt, "aborted")])
def test_how_a_run_ended_is_recorded(tmp_path, error, status):
    with pytest.raises(error), RunWriter(tmp_path, "run", bench_with()):
        raise error
    assert open_run(tmp_path).manifest.status == status


def test_a_later_format_is_refused(folder):
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="format_version is 99"):
        open_run(folder)
