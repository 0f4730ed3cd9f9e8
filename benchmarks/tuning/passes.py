"""Timing a recurring workload: each system in turn runs all of the queries, with new constants.

Taking turns for each single query would charge a quick system for the processor caches that a
slow one has just emptied, which is much of a 3 ms answer.
"""

import sys
import time
from random import Random

from benchmarks import answers
from benchmarks.measure import Timing, Timings
from benchmarks.model import Case, Failed, Query, System, TimedOut

_UNTIMED, _TIMED = 2, 5
_PEER_LIMIT, _LIMIT = 3, 600  # seconds
_PATIENCE = 2  # seconds of runs, after which a peer is not asked that query again


def in_passes(reference: System, others: list[System], queries: dict[str, Query]) -> Timings:
    """Each answer is checked against the reference's."""
    systems, random = [reference, *others], Random(0)
    timings = {name: {system.name: Timing() for system in systems} for name in queries}
    for system in systems:
        system.warm_up(queries)
    for number in range(_UNTIMED + _TIMED):
        cases, expected = {name: query(random) for name, query in queries.items()}, {}
        for system in systems:
            replies = {n: _ask(system, case, timings[n][system.name]) for n, case in cases.items()}
            for name, reply in replies.items():
                timing = timings[name][system.name]
                if reply is not None:
                    found = system.rows(reply)
                    if fault := answers.difference(found, expected.setdefault(name, found)):
                        timing.end("wrong", fault)
                if number < _UNTIMED and timing.status == "ok":
                    timing.seconds.clear()
    for name, by_system in timings.items():
        parts = (
            f"{system} {each.median * 1000:.1f} ms"
            if each.status == "ok"
            else f"{system} {each.status}"
            for system, each in by_system.items()
        )
        print(f"  {name}: {', '.join(parts)}", file=sys.stderr)
    return timings


def _ask(system: System, case: Case, timing: Timing):
    if timing.status != "ok" or (system.is_peer and sum(timing.seconds) > _PATIENCE):
        return None
    limit, start = _PEER_LIMIT if system.is_peer else _LIMIT, time.perf_counter()
    try:
        reply = system.ask(case, limit)
    except TimedOut:
        timing.end("timeout", bound=limit)
        system.recover()
    except Failed as error:
        timing.end("failed", str(error))
    else:
        timing.seconds.append(time.perf_counter() - start)
        return reply
    return None
