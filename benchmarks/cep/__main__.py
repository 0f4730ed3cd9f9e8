"""Event rules in Bolster, Flink and Esper, on the same JSON lines and with the same matches.

python -m benchmarks.cep [--events 3000000] [--mix dense] [--rules ...] [--engines ...]
python -m benchmarks.cep --endure 100000000
python -m benchmarks.cep --floor

Each engine is warmed up, takes events as fast as it can, and then takes them at a fixed rate. Time
runs until a match reaches this process. Bolster logs each event durably, and checkpoints its state
with each match; the peers keep everything in memory.
"""

import argparse
import sys
from contextlib import AbstractContextManager

from benchmarks.cep import engines
from benchmarks.cep.endurance import endure
from benchmarks.cep.floor import floor
from benchmarks.cep.race import Result, Stages, race
from benchmarks.cep.workload import MIXES, RULES

TARGET = 2  # times Flink's throughput


def _started(name: str, rule: str, parallelism: int) -> AbstractContextManager:
    if name == "bolster":
        return engines.ours([rule])
    more = [parallelism] if name == "flink" else []
    return engines.peer(name, rule, *more)


def _compare(rule: str, results: dict[str, Result]) -> bool:
    """Whether all found the same matches."""
    (first, expected), *others = ((name, each.matches) for name, each in results.items())
    for name, found in others:
        for a, b, only in ((first, name, expected - found), (name, first, found - expected)):
            if only:
                print(f"{rule}: {a} has {only.total():,} matches that {b} lacks, as {min(only)}")
    if {"bolster", "flink"} <= results.keys():
        ratio = results["bolster"].throughput / results["flink"].throughput
        verdict = "met" if ratio >= TARGET else "MISSED"
        print(f"{rule}: {ratio:.2f} times Flink's throughput; target {TARGET}: {verdict}")
    return bool(expected) and all(found == expected for _, found in others)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cep", description=__doc__)
    names = ["bolster", "flink", "esper"]
    parser.add_argument("--events", type=int, default=3_000_000, help="in each timed burst")
    parser.add_argument("--bursts", type=int, default=2, help="after two that warm up")
    parser.add_argument("--rate", type=int, default=20_000, help="events a second, for latency")
    parser.add_argument("--seconds", type=float, default=3, help="at that rate")
    parser.add_argument("--mix", choices=MIXES, default="sparse", help="of the events' kinds")
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--engines", nargs="+", choices=names, default=names)
    parser.add_argument("--parallelism", type=int, default=2, help="Flink's")
    parser.add_argument(
        "--endure", type=int, metavar="EVENTS", help="watch Bolster's state instead"
    )
    parser.add_argument("--floor", action="store_true", help="only log and parse the events")
    options = parser.parse_args()
    if options.floor:
        print(f"{floor(options.events):,.0f} events a second")
        return 0
    if options.endure:
        return int(not endure(options.rules, options.endure))
    stages = Stages(options.events, options.bursts, options.rate, options.seconds, options.mix)
    agree = True
    print(f"{'rule':9}{'engine':8}{'events/s':>11}{'median ms':>11}{'p99 ms':>9}{'matches':>10}")
    for rule in options.rules:
        results = {}
        for name in options.engines:
            with _started(name, rule, options.parallelism) as engine:
                result = results[name] = race(engine, rule, stages)
            figures = f"{result.throughput:11,.0f}{result.median:11.1f}{result.p99:9.1f}"
            print(f"{rule:9}{name:8}{figures}{result.matches.total():10,}", flush=True)
        agree &= _compare(rule, results)
    if len(options.engines) > 1:
        print("The matches are the same, one by one." if agree else "The matches DIFFER.")
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
