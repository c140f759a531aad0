"""Rules of the source's layout that the linters cannot check."""

import ast
import re
from collections import Counter

from tests.benches import ROOT

SOURCE = {file: file.read_text() for file in (ROOT / "testbed").rglob("*.py")}


def test_no_two_public_classes_share_a_name():
    classes = (node for text in SOURCE.values() for node in ast.parse(text).body)
    names = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert len(names) > 200
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_only_the_backends_know_one_backend_from_another():
    comparing = [
        file
        for file, text in SOURCE.items()
        if re.search(r"""backend\W{0,2} *(==|!=|in|not in) *\(?["']""", text)
    ]
    assert {file.parent.name for file in comparing} <= {"backends"}
