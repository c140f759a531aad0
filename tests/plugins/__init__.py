"""Drivers from other packages, and a way to install them on a temporary path."""

import os
import re
import sys
import tomllib

from tests.benches import ROOT

HOW_TO = (ROOT / "docs/own-driver.md").read_text()


def install(folder, monkeypatch, entry_points):
    """Make a distribution in `folder` that this process and its children can find."""
    (info := folder / "my_lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
            for group, points in entry_points.items()
        )
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{ROOT}")


def install_the_how_to(folder, monkeypatch):
    """Install the drivers of docs/own-driver.md as it says. Returns its file of tests."""
    *drivers, tests = re.findall(r"```python\n(.*?)```", HOW_TO, re.DOTALL)
    (folder / "my_lab.py").write_text("\n".join(each for each in drivers if "class " in each))
    monkeypatch.delitem(sys.modules, "my_lab", raising=False)  # another test's, of the same name
    (folder / "test_my_lab.py").write_text(tests)
    project = tomllib.loads(re.search(r"```toml\n(.*?)```", HOW_TO, re.DOTALL)[1])["project"]
    install(folder, monkeypatch, project["entry-points"])
    return folder / "test_my_lab.py"
