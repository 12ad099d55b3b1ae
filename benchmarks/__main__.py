"""Run benchmarks, and write their tables into docs/performance.md.

Exits with an error if an answer differs from a peer's by more than its row allows.
"""

import argparse
import logging
import re
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Contest, markdown

PAGE = Path(__file__).parents[1] / "docs/performance.md"
# Each table is made by the function of its name, in this module.
TARGETS = {
    "study": "end_to_end",
    "regridding": "regridding",
    "zonal_means": "zones",
    "matching": "zones",
    "trees": "trees",
    "tree_shap": "habitat",
    "gams_and_svms": "habitat",
    "spatial": "spatial",
    "searches": "forecasts",
    "starts": "workflow",
}
OTHERS = {
    "memory": "memory",
    "commands": "workflow",
    "functions": "functions",
    "scenario_costs": "projections",
    "derived": "derived",
    "downloads": "fetching",
}
TABLES = TARGETS | OTHERS
GROUPS = {"targets": TARGETS, "all": TABLES}


def publish(name, table):
    place = re.compile(rf"(?<=<!-- table: {name} -->\n)(\|.*\n)*")
    text, count = place.subn(lambda _: table, PAGE.read_text("utf-8"))
    if count != 1:
        sys.exit(f"{PAGE} has no line <!-- table: {name} -->")
    PAGE.write_text(text, "utf-8")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("tables", nargs="*", default=["targets"], choices=[*GROUPS, *TABLES])
    names = [name for own in parser.parse_args().tables for name in GROUPS.get(own, [own])]
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    wrong = []
    for name in names:
        rows = []
        with tempfile.TemporaryDirectory() as folder:
            for row in getattr(import_module(f"benchmarks.{TABLES[name]}"), name)(Path(folder)):
                if isinstance(row, Contest):
                    wrong += [] if row.agrees else [row]
                rows.append(row.cells() if isinstance(row, Contest) else row)
                print(*rows[-1].values(), sep=" | ", flush=True)
        publish(name, markdown(list(rows[0]), [row.values() for row in rows]))
    if wrong:
        sys.exit("These answers disagree:\n" + "\n".join(map(str, wrong)))


if __name__ == "__main__":
    main()
