import csv
import shutil

import pytest
from scipy import stats

import testbed
from testbed.campaign.plan import read_trials
from tests.benches import FROZEN, SMALL, cli_here, small_bench_file

SWEEPS = 'bench = "bench.toml"\ncommand = "sweep"\nseeds = 3\n[grid]\nbs.tx_gain_db = [-10]\n'


def plan(folder, text=SWEEPS):
    small_bench_file(folder, SMALL.replace("learn_s = 12", "learn_s = 8"))
    (folder / "plan.toml").write_text(text)
    return folder / "plan.toml"


def journals(folder):
    return {file.parent.name: file.read_bytes() for file in folder.glob("trials/*/events.jsonl")}


def test_a_dask_cluster_and_local_processes_give_the_same_trials(tmp_path):
    from distributed import LocalCluster

    text = (
        'bench = "bench.toml"\nschemes = ["lstm"]\nseeds = [0, 3]\nsettings.experiment.hold_s = 3'
    )
    local = testbed.run_campaign(plan(tmp_path, text), out=tmp_path / "local", jobs=2)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        address = cluster.scheduler_address
        spread = testbed.run_campaign(tmp_path / "plan.toml", out=tmp_path / "dask", dask=address)
        assert cluster.scheduler.n_tasks >= 2
    assert (local["failures"], spread["failures"]) == ({}, {})
    assert local["summary"] == spread["summary"] != []
    assert journals(tmp_path / "local") == journals(tmp_path / "dask")


def test_it_resumes_grows_and_gives_students_intervals(tmp_path):
    out = tmp_path / "out"
    first = testbed.run_campaign(plan(tmp_path), out=out, jobs=1)
    before = {file: file.stat().st_mtime_ns for file in out.glob("trials/*/*")}
    wider = SWEEPS.replace("[-10]", "[-13, -10.0]").replace("seeds = 3", "seeds = [2, 1]")
    second = testbed.run_campaign(plan(tmp_path, wider), out=out, jobs=1)
    assert [(each["trials"], each["resumed"]) for each in (first, second)] == [(3, 0), (4, 2)]
    assert before == {file: file.stat().st_mtime_ns for file in before}
    rows = list(csv.DictReader((out / "trials.csv").read_text().splitlines()))
    weak, strong = (row for row in second["summary"] if row["score"] == "best_snr_db")
    assert strong["mean"] - weak["mean"] == pytest.approx(3, abs=0.5)
    values = [float(row["best_snr_db"]) for row in rows if row["bs.tx_gain_db"] == "-13"]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (weak["low"], weak["high"]) == pytest.approx(expected)
    assert "4 of 4 trials" in testbed.write_report(out).read_text()


def test_a_trial_is_new_if_a_file_that_it_reads_changed_but_not_if_it_moved(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/table.toml").write_text("one")
    file = plan(tmp_path / "a", SWEEPS + '[settings]\nms.calibration.table = "table.toml"')
    moved = shutil.copytree(tmp_path / "a", tmp_path / "b") / "plan.toml"
    assert read_trials(file)[0].name == read_trials(moved)[0].name
    (tmp_path / "b/table.toml").write_text("another")
    assert read_trials(file)[0].name != read_trials(moved)[0].name


def test_a_failed_trial_stops_no_other_and_is_kept_when_tried_again(tmp_path):
    text = 'bench = "bench.toml"\nschemes = ["table"]\nseeds = 1\n'
    text += "[grid]\nexperiment.learn_s = [0.2, 8]"
    for _ in range(2):
        done = cli_here("campaign", plan(tmp_path, text), "--jobs", 1, cwd=tmp_path)
        assert (done.returncode, done.stdout.count("recorded no failure")) == (1, 1)
    assert "of which 1 were already done" in done.stdout
    (kept,) = tmp_path.glob("runs/campaign-plan/trials/*.unfinished-1")
    assert testbed.open_run(kept).manifest.status == "failed"


def test_trials_on_boards_take_turns(emulated_boards, tmp_path):
    """Two at once would find the radios locked."""
    file = plan(
        tmp_path, 'bench = "uca8"\ncommand = "sweep"\nseeds = 2\n[settings]\nbackend = "hardware"\n'
    )
    with file.open("a") as text:
        for port, uri in emulated_boards.uris.items():
            print(f'{port.replace("_array", ".board").replace("_", ".")}.uri = "{uri}"', file=text)
    result = testbed.run_campaign(file, out=tmp_path / "out", jobs=2)
    assert (result["failures"], result["summary"][0]["seeds"]) == ({}, 2)
    assert emulated_boards.transmitting == []
    with pytest.raises(testbed.InputError, match="trials on one bench run here"):
        testbed.run_campaign(file, out=tmp_path / "out", dask="tcp://127.0.0.1:1")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SWEEPS.replace("[-10]", "[-10, 3]"), r"plan.toml: bs.tx_gain_db is 3; allowed"),
        (SWEEPS.replace("tx_gain", "tx_gian"), "did you mean tx_gain_db"),
        (SWEEPS.replace("[-10]", "-10"), "list its values in square brackets"),
        (SWEEPS.replace("seeds = 3", "seeds = 99999999999"), "from 1 to 10000"),
        (SWEEPS + "".join(f"k{n} = [1, 2]\n" for n in range(60)), "split it into campaigns"),
        (SWEEPS + "seed = [1]", "give it as seeds"),
        (SWEEPS + "name.first = [1]", "name is not a table"),
        (SWEEPS.replace('"sweep"', '"calibrate"'), "node is missing"),
        (SWEEPS.replace("bench.toml", "absent.toml"), "absent.toml: No such file"),
        ('bench = "uca8"\nmodel = "absent"', "absent: No such file"),
        ('bench = "uca8"\nformat_version = 2', "format_version is 2"),
    ],
)
def test_a_bad_campaign_is_refused_before_any_trial(tmp_path, text, words):
    with pytest.raises(testbed.InputError, match=words):
        testbed.run_campaign(plan(tmp_path, text), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_things_is_not_taken_over(tmp_path):
    with pytest.raises(testbed.InputError, match="holds no campaign"):
        testbed.run_campaign(plan(tmp_path), out=tmp_path)


def test_campaign_version_1_resumes_with_nothing_to_repeat(tmp_path):
    folder = shutil.copytree(FROZEN / "campaign-1", tmp_path / "frozen")
    result = testbed.run_campaign(folder / "plan.toml", out=folder / "out")
    assert result["resumed"] == result["trials"] == 2
    assert (folder / "out/summary.csv").read_bytes() == (
        FROZEN / "campaign-1/out/summary.csv"
    ).read_bytes()


@pytest.mark.parametrize(("hold_s", "has_intervals"), [(2, False), (10, True)])
def test_schemes_are_paired_by_seed_and_a_few_triggers_give_no_interval(
    tmp_path, hold_s, has_intervals
):
    settings = f"experiment.learn_s = 0\nexperiment.hold_s = {hold_s}"
    plan = 'bench = "room"\ncommand = "compare"\nschemes = ["adjacent", "exhaustive"]\nseeds = 3'
    (tmp_path / "plan.toml").write_text(f"{plan}\n[settings]\n{settings}")
    result = testbed.run_campaign(tmp_path / "plan.toml", out=tmp_path / "out", jobs=1)
    first, paired = result["summary"][0], result["differences"][0]
    assert (first["score"], paired["score"], paired["baseline"]) == ("outage", "outage", "adjacent")
    assert (first["low"] is not None, paired["low"] is not None) == (has_intervals, has_intervals)
    outages = [row["outage"] for row in testbed.open_campaign(tmp_path / "out").rows()]
    assert paired["mean"] == pytest.approx((sum(outages[1::2]) - sum(outages[::2])) / 3)
