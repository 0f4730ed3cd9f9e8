"""Timing a recurring workload: each system in turn runs all of the queries, with new constants.

Taking turns for each single query would charge a quick system for the processor caches that a
slow one has just emptied, which is much of a 3 ms answer.
"""

import time
from random import Random

from benchmarks import answers
from benchmarks.measure import Timing, Timings, tell
from benchmarks.model import Case, Failed, Query, System, TimedOut

UNTIMED, TIMED = 2, 5
_PEER_LIMIT, _LIMIT = 3, 600  # seconds
_WARM_UP, _WARM_UP_PASSES = 20, 20  # seconds, and passes, at most
_PATIENCE = 2  # seconds of runs, after which a peer is not asked that query again


def in_passes(reference: System, others: list[System], queries: dict[str, Query]) -> Timings:
    """Each answer is checked against the reference's."""
    systems, random = [reference, *others], Random(0)
    timings = {name: {system.name: Timing() for system in systems} for name in queries}
    for peer in (system for system in systems if system.is_peer):
        _warm_up(peer, queries, random, timings)
    for number in range(UNTIMED + TIMED):
        cases, replies = {name: query(random) for name, query in queries.items()}, {}
        first = number % len(systems)  # so that none always follows the same one
        for system in systems[first:] + systems[:first]:
            for name, case in cases.items():
                replies[name, system] = _ask(system, case, timings[name][system.name])
        for name in cases:
            expected = reference.rows(replies[name, reference])
            for system in systems:
                timing, reply = timings[name][system.name], replies[name, system]
                if reply is not None and (
                    fault := answers.difference(system.rows(reply), expected)
                ):
                    timing.end("wrong", fault)
                if number < UNTIMED and timing.status == "ok":
                    timing.seconds.clear()
    for name, by_system in timings.items():
        tell(name, by_system)
    return timings


def _warm_up(peer: System, queries: dict[str, Query], random: Random, timings: Timings) -> None:
    """A Java virtual machine needs many runs to reach its speed."""
    deadline = time.monotonic() + _WARM_UP
    for _ in range(_WARM_UP_PASSES):
        for name, query in queries.items():
            timing = timings[name][peer.name]
            if time.monotonic() < deadline and _ask(peer, query(random), timing) is not None:
                timing.seconds.clear()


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
