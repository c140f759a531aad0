"""`make bench`: measures, and writes each table between its two comments in the docs.

Arguments name the modules or tables to redo. Each has a fresh process, and wants an idle machine.
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from tests.benches import ROOT

PAGES = [ROOT / f"docs/{name}.md" for name in ("benchmarks", "paper", "first-access")]
SLOW = {"access", "links", "walks"}  # only when they are asked for
TABLE = re.compile(r"(<!-- table: (\w+)\.(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def measure(module, name):
    from threadpoolctl import threadpool_limits

    make = getattr(import_module(f"tests.benchmarks.{module}"), f"{name}_table")
    with threadpool_limits(1):
        return make()


def main(asked):
    for page in PAGES:
        for opening, module, name, closing in TABLE.findall(page.read_text()):
            if {module, f"{module}.{name}"} & asked or not (asked or module in SLOW):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    table = process.submit(
                        import_module(__spec__.name).measure, module, name
                    ).result()
                print(f"\n{module}.{name}\n{table}", flush=True)
                if table:
                    before, _, rest = page.read_text().partition(opening)
                    page.write_text(before + opening + table + rest[rest.index(closing) :])


if __name__ == "__main__":
    main(set(sys.argv[1:]))
