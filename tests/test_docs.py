import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_group

import testbed
from testbed.cli.main import app
from testbed.core import array_config, board_config, config, experiment_config, sim_config
from testbed.core.section import Section
from tests.benches import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WEEK = ROOT / "docs/first-week.md"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out


def run_commands(page, folder):
    """A `console` block, unlike these, needs boards, root or another program."""
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    commands = os.environ.get("TESTBED_BIN", Path(sys.executable).parent)  # CI gives the wheel's
    done = subprocess.run(
        ["bash", "-euc", script],
        cwd=folder,
        env=os.environ | {"PATH": f"{commands}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_first_week(tmp_path):
    printed, runs = run_commands(WEEK, tmp_path), tmp_path / "runs"
    assert "FAIL" not in printed
    assert "still matches" in printed
    recorded, held = (testbed.open_run(runs / name).manifest for name in ("recorded", "held"))
    assert (held.origin, held.result["faults"]) == ("emulated", 0)
    assert all(held.result["calibration"].values())
    lstm, adjacent = held.result["schemes"]["lstm"], recorded.result["schemes"]["adjacent"]
    assert lstm["outage"] < adjacent["outage"]
    # Each time that the blocker crosses the direct path, the link moves to the metal sheet in time.
    assert lstm["moves"] >= 10
    assert lstm["triggers"] <= adjacent["triggers"] / 2
    assert any(event.kind == "moved" for event in testbed.open_run(runs / "recorded").events())
    assert "bench by the window" in (tmp_path / "week.html").read_text()
    for made in ("figures/*.pdf", "runs/recorded/export/run.mat", "runs/recorded/iq/*.sigmf-meta"):
        assert list(tmp_path.glob(made))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```sh" in page.read_text() and page != WEEK],
    ids=lambda page: page.name,
)
def test_commands_run(page, tmp_path):
    assert run_commands(page, tmp_path)


def test_every_command_is_documented():
    text = (ROOT / "docs/commands.md").read_text()
    assert [each for each in get_group(app).commands if f"| `{each}" not in text] == []
    functions = (ROOT / "docs/python.md").read_text()
    assert [name for name in testbed.__all__ if name not in functions] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs/bench-file.md").read_text()
    modules = array_config, board_config, config, experiment_config, sim_config
    classes = [each for module in modules for each in vars(module).values()]
    sections = [each for each in classes if isinstance(each, type) and issubclass(each, Section)]
    keys = {key for section in sections for key in section.model_fields}
    assert len(keys) > 50
    assert [key for key in keys if not re.search(rf"[`\[.]{key}[`\]. ]", text)] == []


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w/.-]+)(?:#([\w-]+))?\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ], (
                    page,
                    anchor,
                )
