"""Runs experiments, and prints each ratio beside its target."""

import argparse
import gc
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

from benchmarks import cache, report, systems
from benchmarks.experiments import EXPERIMENTS
from benchmarks.model import Failed, Unavailable
from benchmarks.run import perform
from bolster import BolsterError

_CHANGES = ("systems", "only", "scale", "rounds", "timeout")


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(","))


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("experiments", nargs="*", metavar="EXPERIMENT", help=f"of {', '.join(EXPERIMENTS)}")
    add("--systems", type=_names, help=f"some of {','.join(systems.BY_NAME)}")
    add("--queries", type=_names, dest="only", metavar="QUERIES", help="such as q1,q6")
    add("--scale", type=float, help="of the generated data")
    add("--rounds", type=int, help="timed rounds, at least")
    add("--timeout", type=float, help="seconds that a peer has for one query")
    add("--fresh", action="store_true", help="load the peers' databases again, and time that")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--output", type=Path, metavar="DIR", help="for the raw results, tables and plot")
    where("--save", action="store_true", help="update benchmarks/results and docs/performance.md")
    add("--report", action="store_true", help="run nothing: only remake the tables and the plot")
    options = parser.parse_args(arguments)
    for given, known in ((options.experiments, EXPERIMENTS), (options.systems, systems.BY_NAME)):
        if unknown := [name for name in given or () if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    values = {name: getattr(options, name) for name in _CHANGES}
    options.changes = {name: value for name, value in values.items() if value is not None}
    if any(options.changes.get(name, 1) <= 0 for name in ("scale", "rounds", "timeout")):
        parser.error("--scale, --rounds and --timeout must be above zero")
    if options.save and options.changes.keys() & {"systems", "only", "scale"}:
        parser.error("--save is for whole experiments at their own scale; use --output")
    return options


def main(arguments: list[str] | None = None) -> int:
    """1 if an experiment could not run, or Bolster got a query wrong or failed it."""
    options = _options(arguments)
    is_kept = options.save or (options.report and not options.output)
    folder = report.RESULTS if is_kept else options.output
    if options.fresh:
        cache.reload_databases()
    results, is_fine = {}, True
    for name in [] if options.report else options.experiments or EXPERIMENTS:
        print(name, file=sys.stderr)
        start = time.perf_counter()
        try:
            results[name] = perform(replace(EXPERIMENTS[name], **options.changes))
        except (Unavailable, Failed, BolsterError) as reason:
            print(f"  not run: {reason}", file=sys.stderr)
            is_fine = False
            continue
        print(f"  took {time.perf_counter() - start:.0f} s", file=sys.stderr)
        if folder:
            report.save(folder, name, results[name])
        print(report.details(results[name]), end="\n\n", flush=True)
        is_fine &= _has_answered(results[name])
    if folder and (results := report.load(folder, EXPERIMENTS)):
        report.write(results, folder, report.PAGE if is_kept else None)
    print(report.targets(results, missing=False))
    return int(not is_fine)


def _has_answered(result: dict) -> bool:
    ours = [row["bolster"] for row in result["timings"].values() if "bolster" in row]
    return "bolster" not in result["unavailable"] and all(each["status"] == "ok" for each in ours)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers are stopped
    gc.set_threshold(1_000_000)  # a collection among a large answer's rows would be timed too
    sys.exit(main())
