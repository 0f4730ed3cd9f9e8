"""A server that tunes itself on TPC-H, beside the other systems."""

import json
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import cycle, islice
from random import Random

from benchmarks import systems
from benchmarks.measure import Timings, geometric_mean
from benchmarks.model import Case, Data, Query, System, Unavailable
from benchmarks.systems.ours import Bolster, copy_of
from benchmarks.tuning.figures import Figure
from benchmarks.tuning.passes import in_passes

# Cycles run only when they are asked for, so that none runs during a measurement.
SETTINGS = '[tuning]\nbudget = "{budget}"\ninterval = 1000000\n'
_PASSES = 6
_TIMEOUT = 600


@dataclass(frozen=True)
class Workload:
    """Each query's sets of constants, in two halves that have none in common."""

    seen: dict[str, list[Case]]
    unseen: dict[str, Query]

    @staticmethod
    def of(queries: dict[str, Query]) -> "Workload":
        seen, unseen = {}, {}
        for name, query in queries.items():
            random = Random(name)
            cases = list(dict.fromkeys(query(random) for _ in range(100)))
            half = min(len(cases) // 2, _PASSES)
            seen[name] = list(islice(cycle(cases[:half]), _PASSES))
            unseen[name] = lambda _, rest=cycle(cases[half:]): next(rest)  # noqa: B008
        return Workload(seen, unseen)

    def only(self, names: list[str]) -> "Workload":
        return Workload({n: self.seen[n] for n in names}, {n: self.unseen[n] for n in names})

    def ask(self, system: System, passes: slice = slice(None)) -> None:
        for cases in list(zip(*self.seen.values(), strict=True))[passes]:
            for case in cases:
                system.ask(case, _TIMEOUT)


def tune(server: Bolster) -> dict:
    report = json.loads(server.api("POST", "/api/tune", _TIMEOUT))
    print(
        f"  kept {len(report['materializations'])} of {report['candidates']} candidates"
        f" in {report['used_bytes']:,} bytes, after {report['seconds']:.1f} s",
        file=sys.stderr,
    )
    return report


def speed_ups(timings: Timings, ours: str, other: str) -> dict[str, float]:
    """A peer's time-out counts as its limit. Ours count only with the right answer."""
    return {
        name: each[other].median / each[ours].median
        for name, each in timings.items()
        if each[ours].status == "ok" and each[other].median
    }


def speed(data: Data, workload: Workload, peers: list[str]) -> tuple[list[Figure], float]:
    """Leaves the project tuned. Also gives the seconds of one untuned run of each query."""
    with ExitStack() as stack:
        copy = replace(data, project=stack.enter_context(copy_of(data.project)))
        settings = SETTINGS.format(budget="50%")
        tuned = stack.enter_context(systems.bolster(data, True, settings, "tuned"))
        workload.ask(tuned)
        report = tune(tuned)
        others = [stack.enter_context(systems.bolster(copy, name="untuned"))]
        sql = stack.enter_context(systems.sql(data))
        for name in peers:
            try:
                others.append(stack.enter_context(systems.BY_NAME[name](data)))
            except Unavailable as reason:
                print(f"  {name} is left out: {reason}", file=sys.stderr)
        timings = in_passes(sql, [tuned, *others], workload.unseen)
        storage = json.loads(tuned.api("GET", "/api/tuning", _TIMEOUT))
    right = sum(each["tuned"].status == "ok" for each in timings.values())
    figures = [Figure("Queries answered rightly", right, "{:.0f}", least=len(timings))]
    for other in (sql, *others):
        ratios = speed_ups(timings, "tuned", other.name)
        title = f"Speed-up over {other.name}, geometric mean of {len(ratios)}"
        least = None if other.name == "untuned" else 10
        figures.append(Figure(title, geometric_mean(ratios.values()), "{:.1f}x", least))
    ratios = speed_ups(timings, "tuned", "untuned")
    worst = min(ratios, key=ratios.get)
    used = storage["used_bytes"] / storage["source_bytes"]
    return [
        *figures,
        Figure(f"Tuned time over untuned, at worst ({worst})", 1 / ratios[worst], most=1.1),
        Figure("Storage, as a share of the sources", used, "{:.1%}", most=0.5),
        Figure(f"The cycle, with {report['candidates']} candidates", report["seconds"], "{:.0f} s"),
    ], sum(each["untuned"].median or 0 for each in timings.values())


def shift(data: Data, workload: Workload) -> list[Figure]:
    """Half of the queries give way to the other half, under a budget that cannot serve both.

    Having adapted is being as fast as a server that never knew the first half.
    """
    names, settings = list(workload.seen), SETTINGS.format(budget="10%")
    old, new = workload.only(names[::2]), workload.only(names[1::2])
    with ExitStack() as stack:
        servers = []
        for name in ("shifted", "fresh"):
            copy = replace(data, project=stack.enter_context(copy_of(data.project)))
            servers.append(stack.enter_context(systems.bolster(copy, True, settings, name)))
        shifted, fresh = servers
        for _ in range(3):
            old.ask(shifted)
        tune(shifted)
        for passes in (slice(_PASSES // 2), slice(_PASSES // 2, None)):
            new.ask(shifted, passes)
            tune(shifted)
        new.ask(fresh)
        tune(fresh)
        timings = in_passes(stack.enter_context(systems.sql(data)), servers, new.unseen)
    ratio = geometric_mean(speed_ups(timings, "shifted", "fresh").values())
    title = "Speed two cycles after a shift, over that of a server tuned afresh"
    return [Figure(title, ratio, least=0.9)]
