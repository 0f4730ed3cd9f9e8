"""Tuning's figures, each beside its target. The exit code is 1 if one is missed."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import machine
from benchmarks.data import tpch
from benchmarks.tuning import choosing, monitoring, searching, serving
from benchmarks.tuning.figures import Figure

PARTS = ("speed", "baselines", "shift", "search", "monitor")
_SMALL = 0.1  # the largest scale for the parts that do not depend on it


def measure(options: argparse.Namespace, folder: Path) -> Iterator[list[Figure]]:
    parts, seconds = options.parts or PARTS, None
    scale, small = options.scale, min(options.scale, _SMALL)

    def workload(scale: float) -> serving.Workload:
        queries = tpch.queries(scale)
        return serving.Workload.of({n: queries[n] for n in options.queries or queries})

    if "speed" in parts or "baselines" in parts:
        data = tpch.data(folder / "speed", scale)
        figures, seconds = serving.speed(data, workload(scale), options.peers)
        yield figures
        if "baselines" in parts:
            yield choosing.figures(data, workload(scale))
    if "shift" in parts:
        yield serving.shift(tpch.data(folder / "shift", small), workload(small))
    if "search" in parts:
        yield searching.quality(options.plot) + searching.speed(seconds)
    if "monitor" in parts:
        yield monitoring.figures(tpch.data(folder / "monitor", small), tpch.look_up(small))


def main() -> None:
    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    parser = argparse.ArgumentParser("python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--queries", type=names, help="as in q1,q6")
    parser.add_argument("--peers", type=names, default=["ontop-duckdb", "ontop-parquet"])
    parser.add_argument("--plot", type=Path, help="where to draw the chance against the restarts")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    print(", ".join(f"{key} {value}" for key, value in machine.describe().items()))
    print("\n| Figure | Measured | Target | |\n|---|---|---|---|")
    are_met, start = [], time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for figures in measure(options, Path(folder)):
            print(*(figure.row() for figure in figures), sep="\n", flush=True)
            print(f"  {time.monotonic() - start:.0f} s so far", file=sys.stderr)
            are_met += [figure.is_met for figure in figures]
    sys.exit(not all(are_met))


if __name__ == "__main__":
    main()
