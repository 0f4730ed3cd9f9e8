"""Many clients, while files change, wrappers come and go, and tuning runs.

    python -m benchmarks.soak [SECONDS] [CLIENTS]

An answer is right if it is that of a release, and of a state of the files, that each held at some
moment of the request. The exit status is 1 after a wrong answer or any error.
"""

import random
import re
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Generic, TypeVar

import psutil

from benchmarks.changing import EXTRAS, PARTS, QUERIES, Server, draw_number, make_project

T = TypeVar("T")
_WEIGHTS = (6, 6, 1, 1)  # of QUERIES


class History(Generic[T]):
    """A state is added before it can be seen, and is settled once the last no longer can."""

    def __init__(self, first: T) -> None:
        self.states, self.settled = [first], 0

    def change(self, state: T, apply: Callable[[], object]) -> None:
        self.states.append(state)
        apply()
        self.settled += 1


@dataclass
class Outcome:
    statuses: Counter[int] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    megabytes: list[tuple[float, float]] = field(default_factory=list)  # at each second
    file_changes: int = 0
    releases: int = 0
    materialized: int = 0  # queries that read a materialization


def soak(folder: Path, seconds: float, clients: int = 32) -> Outcome:
    root, outcome = folder / "project", Outcome()
    data, extras = History(make_project(root)), History(frozenset[int]())
    over, lock = threading.Event(), threading.Lock()

    def note(status: int, body: object) -> None:
        with lock:
            outcome.statuses[status] += 1
            if status >= 300:
                outcome.errors.append(str(body))

    def ask(draw: random.Random) -> None:
        (query,) = draw.choices(list(QUERIES), _WEIGHTS)
        number, since = draw_number(query, draw), (data.settled, extras.settled)
        status, rows = server.ask(query, number)
        note(status, rows)
        possible = product(data.states[since[0] :], extras.states[since[1] :])
        if status == 200 and all(rows != sorted(d.expected(e, query, number)) for d, e in possible):
            outcome.wrong.append(f"{query} {number}: {rows}")

    def change_a_file(draw: random.Random) -> None:
        before = data.states[-1]
        data.change(after := before.changed(draw), lambda: after.write(root, before))

    def change_a_wrapper(draw: random.Random) -> None:
        before, part = extras.states[-1], PARTS + draw.randrange(EXTRAS)
        extras.change(before ^ {part}, lambda: note(*server.toggle(part, before)))

    def tune(_: random.Random) -> None:  # the server's own cycles give way to so many queries
        note(*server.call("POST", "/api/tune"))

    def repeat(seed: int, step: Callable[[random.Random], None], pause: float) -> None:
        draw = random.Random(seed)
        while not over.wait(draw.uniform(0, 2 * pause)):
            step(draw)

    steps = [(change_a_file, 2), (change_a_wrapper, 4), (tune, 3), *[(ask, 0)] * clients]
    with Server(root, folder / "server.log") as server, ThreadPoolExecutor(len(steps)) as pool:
        process, start = psutil.Process(server.process.pid), time.monotonic()
        running = [pool.submit(repeat, seed, *step) for seed, step in enumerate(steps)]
        try:
            while (elapsed := time.monotonic() - start) < seconds:
                outcome.megabytes.append((elapsed, process.memory_info().rss / 1e6))
                time.sleep(1)
        finally:
            over.set()
        for each in running:
            each.result()
        counts = r'bolster_query_seconds_count\{materialized="true".*\} (\S+)'
        metrics = server.call("GET", "/metrics")[1]
    outcome.materialized = int(sum(map(float, re.findall(counts, metrics))))
    outcome.file_changes, outcome.releases = data.settled, extras.settled
    if "Traceback" in (log := (folder / "server.log").read_text()):
        outcome.errors.append(log[log.index("Traceback") :][:4000])
    return outcome


def main(seconds: int = 600, clients: int = 32) -> None:
    with tempfile.TemporaryDirectory() as folder:
        outcome = soak(Path(folder), seconds, clients)
    samples = outcome.megabytes
    print("| Second | Memory, MB |\n|--:|--:|")
    for elapsed, size in samples[:: max(len(samples) // 20, 1)]:
        print(f"| {elapsed:.0f} | {size:.0f} |")
    slope = statistics.linear_regression(*zip(*samples[len(samples) // 2 :], strict=True)).slope
    print(f"\nMemory over the second half: {slope * 60:+.1f} MB a minute")
    print(
        f"{outcome.statuses.total():,} requests from {clients} clients, {outcome.file_changes} "
        f"changes of files, {outcome.releases} releases, {outcome.materialized:,} answers from "
        f"materializations\nStatuses: {dict(outcome.statuses)}\n"
        f"Wrong answers: {len(outcome.wrong)}. Replies with 500: {outcome.statuses[500]}"
    )
    print(*outcome.wrong[:10], *list(dict.fromkeys(outcome.errors))[:10], sep="\n")
    sys.exit(bool(outcome.wrong or outcome.errors))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
