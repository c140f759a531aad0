import re

import pytest

from testbed.core import board_config, config, sim_config
from testbed.core.section import Section
from tests.benches import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out


def test_every_setting_is_documented():
    text = (ROOT / "docs/bench-file.md").read_text()
    classes = [*vars(config).values(), *vars(sim_config).values(), *vars(board_config).values()]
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
                assert anchor in [each.lower().replace(" ", "-") for each in headings], (
                    page,
                    anchor,
                )
