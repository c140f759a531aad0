import shutil

import testbed
from testbed.report import figures
from testbed.report.digest import Digest
from tests.benches import FROZEN


def test_the_timeline_marks_every_trigger_and_recovery():
    run = testbed.open_run(FROZEN / "run-1")
    (timeline,) = [each for each in Digest(run).timelines if each.phase.scheme == "lstm"]
    axes = figures.snr_over_time(timeline, 6.77, "").axes[0]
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
    assert page.count("src=") == page.count('src="data:image/png') == 5
    assert "Simulated" in page
