"""How soon a file's change reaches subscribers, and what watching and registering cost.

python -m benchmarks.alerts [watch [FILES] | register [WRAPPERS]]

It needs Linux.
"""

import ctypes
import os
import re
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

import bolster
from tests.alerts.common import Subscriber, arrive, make_store, rename, table
from tests.interfaces.shop import ask, client, wrapper
from tests.support import serving, write

LOOK_UP = "SELECT ?stock { <http://example.org/item/1> :stock ?stock }"
SUBSCRIBERS = 300
IN_OPEN = 0x20


def timed(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def look_up(server) -> float:
    times = [timed(lambda: ask(server, LOOK_UP).raise_for_status()) for _ in range(100)]
    return 1000 * statistics.median(times)


def latencies(root: Path, subscribers: list[Subscriber]) -> str:
    """From the start of writing a file with a renamed column, to the last subscriber's event."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        rename(root)
        for each in subscribers:
            each.until("alert.raised", "column-renamed")
        times.append(time.perf_counter() - start)
        (root / "wrappers/data/2.csv").unlink()
        subscribers[0].until("alert.resolved", "column-renamed")
    return f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s"


def files_read(root: Path) -> tuple[int, float]:
    """By a check that starts cold. The kernel tells, so that DuckDB's reads count too."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(root / "wrappers/data"), IN_OPEN) > 0
        seconds = timed(bolster.open(root).check)
        return len(set(re.findall(rb"[\d-]+\.csv", events.read(2**24) or b""))), seconds


def watch(root: Path, files: int = 10_000) -> None:
    stock = {"wrappers/s.csv": "id,stock\n1,5\n", "wrappers/s.yaml": wrapper("s.csv", "stock")}
    write(make_store(root), stock)
    for i in range(1, files):
        arrive(root, f"0-{i:06}.csv", table(first=100 * i))
    for check in ("First", "Second"):
        opened, seconds = files_read(root)
        print(f"{check} check of {files:,} files: {opened:,} opened, {seconds:.2f} s", flush=True)
    serve(root)


def serve(root: Path) -> None:
    with serving(root) as server, ExitStack() as stack:
        client.post(server.url + "/api/check", headers=server.authorization).raise_for_status()
        time.sleep(2)
        process = psutil.Process(server.process.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(5)
        print(f"Idle server: {(sum(process.cpu_times()[:2]) - before) / 5:.1%} of a core")
        print(f"Look-up: {look_up(server):.2f} ms")
        with Subscriber(server.url) as one:
            print(f"Change to 1 subscriber: {latencies(root, [one])}")
        crowd = [stack.enter_context(Subscriber(server.url)) for _ in range(SUBSCRIBERS)]
        print(f"Look-up beside {SUBSCRIBERS} subscribers: {look_up(server):.2f} ms")
        print(f"Change to {SUBSCRIBERS} subscribers: {latencies(root, crowd)}")


def register(root: Path, wrappers: int = 1000) -> None:
    def put(name: str) -> float:
        url, text = f"{server.url}/api/wrappers/{name}", wrapper("data/1.csv")
        headers = server.authorization
        return timed(lambda: client.put(url, content=text, headers=headers).raise_for_status())

    with serving(make_store(root)) as server:
        for count in (0, wrappers):
            write(root, {f"wrappers/w{i}.yaml": wrapper("data/1.csv") for i in range(count)})
            client.post(server.url + "/api/check", headers=server.authorization, timeout=None)
            median = statistics.median(put(f"new{count}-{i}") for i in range(9))
            print(f"Registering beside {count + 1:,} wrappers: {1000 * median:.0f} ms")


def main(part: str = "watch", *size: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        {"watch": watch, "register": register}[part](Path(folder).resolve(), *map(int, size))


if __name__ == "__main__":
    main(*sys.argv[1:])
