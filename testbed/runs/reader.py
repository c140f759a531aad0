"""Opens a run folder, finished or not."""

from collections.abc import Iterator
from pathlib import Path

from testbed.core.bench_file import validate_bench
from testbed.core.errors import bad_value, choices_remedy
from testbed.runs.journal import REMEDY, read_record
from testbed.runs.manifest import FORMAT_VERSION, MANIFEST, Manifest
from testbed.runs.script_tables import Row
from testbed.runs.stored_run import StoredRun
from testbed.runs.tables import TABLES


class Run(StoredRun):
    """A run on disk, which can also be read as tables."""

    def rows(self, table: str = "readings") -> Iterator[Row]:
        """Yield a table's rows as dictionaries. `pandas.DataFrame(run.rows())` is every probe."""
        if table not in TABLES:
            raise bad_value(self.folder, "the table", table, choices_remedy(table, TABLES))
        labels = {"backend": self.manifest.backend, "origin": self.manifest.origin or ""}
        return (row | labels for row in TABLES[table](self))


def open_run(folder: str | Path) -> Run:
    """Open a run's folder. The run need not have finished."""
    manifest = read_record(file := Path(folder, MANIFEST), Manifest, REMEDY, FORMAT_VERSION)
    return Run(Path(folder), manifest, validate_bench(str(file), manifest.bench))
