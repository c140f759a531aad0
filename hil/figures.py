"""What the suite measured, beside what we assume, as a table and as a bench file."""

from itertools import chain, count
from os.path import lexists
from typing import NamedTuple

import tomli_w

from hil.benches import LATENCIES
from testbed.core.emulator_config import Emulator

ASSUMED = Emulator().model_dump() | LATENCIES


class Figure(NamedTuple):
    """One row of the table: what was found, beside what we assume."""

    name: str
    found: float | str
    assumed: float | str | None


class Figures:
    """Collects figures, and the bench-file `settings` that follow from them.

    `origin` is "measured" only if no board was emulated.
    """

    def __init__(self):
        self.origin = "emulated"
        self.rows = []
        self.settings = {}

    def add(self, name, found, assumed=None):
        """Add a row to the table."""
        self.rows.append(Figure(name, found, assumed))

    def add_setting(self, key, found, assumed):
        """Add a row that is also a setting. `key` is dotted, as in ms.board.phase_sign."""
        found = float(f"{found:.3g}") if isinstance(found, float) else found
        self.add(key, found, assumed)
        *parents, last = key.split(".")
        table = self.settings
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = found

    def add_emulator_setting(self, key, found):
        """Add a setting of `[emulator]`. A number beyond its range becomes the nearest allowed."""
        if not isinstance(found, str):
            low, high = Emulator.model_fields[key].metadata
            found = float(min(max(found, low.ge), high.le))
        self.add_setting(f"emulator.{key}", found, ASSUMED[key])

    def table(self):
        """Return the table's lines, with a heading."""
        rows = [("figure", "assumed", self.origin)]
        rows += [(each.name, _shown(each.assumed), _shown(each.found)) for each in self.rows]
        width = max(len(name) for name, _, _ in rows)
        return [f"{name:{width}}  {assumed:>8}  {found}" for name, assumed, found in rows]

    def write(self, folder, stem):
        """Write the settings to a new file, numbered if the name is taken. Returns its path."""
        lines = ["Copy these into a bench file, and its emulator matches the bench.", ""]
        comment = "".join(f"# {line}".rstrip() + "\n" for line in lines + self.table())
        names = chain([f"{stem}-emulator.toml"], (f"{stem}-emulator-{n}.toml" for n in count(2)))
        path = next(folder / name for name in names if not lexists(folder / name))
        with path.open("x") as file:
            file.write(f"{comment}\n{tomli_w.dumps(self.settings)}")
        return path


def _shown(value):
    return f"{value:.3g}" if isinstance(value, float) else "" if value is None else str(value)
