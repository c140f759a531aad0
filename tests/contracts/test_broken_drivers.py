"""Runs the contracts as a plug-in's author does: on the how-to's drivers, and on broken ones."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.plugins import install_the_how_to

BROKEN = Path(__file__).with_name("broken_drivers.py")
CASES = re.findall(r"class (Test\w+).*\n    caught_by = \"?(\w+)", BROKEN.read_text())


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Each outcome that pytest reports, as (outcome, class, test)."""
    folder = tmp_path_factory.mktemp("my_lab")
    with pytest.MonkeyPatch.context() as patch:
        files = install_the_how_to(folder, patch), shutil.copy(BROKEN, folder)
        patch.setenv("TMPDIR", str(folder))  # for the radios' lock files
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        command = [sys.executable, "-m", "pytest", "-rpfE", "--tb=no", *files]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return re.findall(r"^(PASSED|FAILED|ERROR) \S+::(\w+)::(\w+)", printed, re.MULTILINE)


@pytest.mark.parametrize("name", ["Transmitter", "Receiver", "Array", "Switch"])
def test_the_how_tos_drivers_pass(outcomes, name):
    assert {outcome for outcome, case, _ in outcomes if case == f"TestMy{name}"} == {"PASSED"}


@pytest.mark.parametrize(("case", "caught_by"), CASES)
def test_each_fault_is_caught_by_its_own_test(outcomes, case, caught_by):
    if caught_by == "None":
        assert {outcome for outcome, each, _ in outcomes if each == case} == {"PASSED"}
    else:
        assert ("FAILED", case, caught_by) in outcomes


def test_no_broken_radio_is_made_to_transmit_above_its_least_gain(outcomes):
    """The fixture that watches the gain would show as an error. A wrong count stops a set-up."""
    assert {case for outcome, case, _ in outcomes if outcome == "ERROR"} == {"TestMiscounts"}
