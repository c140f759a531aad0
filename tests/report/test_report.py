import json
import os
import shutil
import subprocess

import pytest

import testbed
from testbed.report import figures
from testbed.report.digest import Digest
from testbed.report.sheet import sheet_of
from tests.benches import FROZEN

OFFLINE = """--headless --dump-dom --disable-gpu --disable-quic --no-first-run --disable-sync
--disable-background-networking --disable-component-update"""
COUNT_PICTURES = """<script>onload = () => document.body.dataset.pictures =
`${[...document.images].filter(each => each.naturalWidth).length} of ${document.images.length}`
</script>"""


def test_the_timeline_marks_every_trigger_and_recovery():
    run = testbed.open_run(FROZEN / "run-1")
    timeline = Digest(run).timelines[2, "lstm"]
    axes = figures.snr_over_time(timeline, "").axes[0]
    marks = {line.get_label(): line.get_ydata() for line in axes.lines}
    score = run.manifest.result["schemes"]["lstm"]
    assert len(marks["trigger"]) == sum(score["outcomes"].values())
    assert len(marks["recovery"]) == score["events"] > 0
    assert max(marks["trigger"]) < 6.78 < min(marks["recovery"])


def test_the_page_stands_alone_and_a_benchs_name_stays_text(tmp_path):
    folder = shutil.copytree(FROZEN / "run-1", tmp_path / "run")
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"frozen"', '"<script>x</script>"'))
    page = testbed.write_report(folder).read_text()
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 7
    assert "Simulated" in page


def test_runs_of_any_kind_stand_side_by_side_and_every_figure_names_its_backend(tmp_path):
    folders = [FROZEN / name for name in ("run-1", "calibration-1", "campaign-1/out")]
    page = testbed.write_report(folders, tmp_path / "all.html", pdf=tmp_path / "pdf").read_text()
    assert page.count("<section>") == 3
    figures_ = list((tmp_path / "pdf").iterdir())
    assert len(figures_) == page.count("<img") == 11
    assert all(file.read_bytes().startswith(b"%PDF") for file in figures_)
    for draw in (each for folder in folders for each in sheet_of(folder).figures.values()):
        assert draw().get_suptitle().startswith("Simulated (sim backend)")


def test_a_browser_decodes_every_picture_and_runs_no_name(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    attack = "</title><img src=x onerror=document.title=1><script>document.title=1</script> $\\x$"
    folder = shutil.copytree(FROZEN / "run-1", tmp_path / "<b>$\\y$")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["bench"] |= {"name": attack, "notes": attack}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    file = testbed.write_report([folder, FROZEN / "calibration-1"], tmp_path / "both.html")
    with file.open("a") as page:
        page.write(COUNT_PICTURES)
    options = [*OFFLINE.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    shown = subprocess.check_output([browser, *options, file.as_uri()], text=True, timeout=120)
    assert 'data-pictures="10 of 10"' in shown
    assert "<title>&lt;/title&gt;" in shown


def test_the_threshold_in_force_is_journalled_and_drawn(tmp_path):
    bench = testbed.load_bench("uca8", {"experiment.learn_s": 0, "experiment.hold_s": 6})
    run = testbed.open_run(testbed.run(bench, schemes="adjacent", out=tmp_path)["run"])
    timeline = Digest(run).timelines[2, "adjacent"]
    lines = {each.get_label(): each for each in figures.snr_over_time(timeline, "").axes[0].lines}
    time_s, threshold_db = lines["threshold in force"].get_data()
    assert timeline.triggers[0].threshold_db > 11 > 7 > min(threshold_db)
    for trigger in timeline.triggers:
        drawn_db = threshold_db[time_s.searchsorted(trigger.time_s)]
        assert drawn_db == pytest.approx(trigger.threshold_db, abs=0.06)


def test_a_report_replaces_only_one_of_the_same_runs(tmp_path):
    file = testbed.write_report(FROZEN / "calibration-1", tmp_path / "out.html")
    first = file.read_bytes()
    with pytest.raises(testbed.InputError, match="never overwritten"):
        testbed.write_report(FROZEN / "campaign-1/out", file)
    assert testbed.write_report(FROZEN / "calibration-1", file).read_bytes() == first
