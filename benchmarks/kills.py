"""SIGKILL at random moments, and a full disk. Each restart must serve what was acknowledged.

    python -m benchmarks.kills [KILLS] [FULL_DISKS] [SEED]

The disk is a small tmpfs where one may be mounted. Elsewhere the server's files may not grow.
"""

import http.client
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.changing import EXTRAS, PARTS, QUERIES, Server, draw_number, make_project
from benchmarks.model import Failed

ACTIVITIES = ("registering", "staging", "materializing")
_LONGEST_LIFE = 0.5  # seconds of activity before a kill
_NO_ROOM = 507


class Trial:
    def __init__(self, root: Path, log: Path, seed: int) -> None:
        self.root, self.log, self.draw = root, log, random.Random(seed)
        self.data, self.release, self.extras = make_project(root), 1, frozenset[int]()
        self.unsure: int | None = None  # the extra whose change was asked for, with no success yet
        self.counts = Counter[str]()

    def start(self) -> Server:
        return Server(self.root, self.log)

    def verify(self, server: Server, may_refuse: bool = False) -> None:
        """A change that was not acknowledged may have been made, but only as a whole."""
        earlier, status = None, {}
        while earlier != status:  # that change may be made just now, if there is room again
            earlier, releases, wrappers, status = (
                json.loads(_succeeded(*server.call("GET", f"/api/{path}")))
                for path in ("status", "releases", "wrappers", "status")
            )
        if self.unsure is not None and status["release"] == self.release + 1:
            self._acknowledge()
        names = {"sales", "products", *(f"extra{part}" for part in self.extras)}
        found = status["release"], [r["number"] for r in releases], {w["name"] for w in wrappers}
        if found != (self.release, list(range(self.release, 0, -1)), names):
            raise Failed(f"Release {self.release} has {names}, but the server has {found}")
        if not may_refuse:
            self.unsure = None
            if status["warning"]:
                raise Failed(status["warning"])
        self.ask(server, may_refuse)

    def _acknowledge(self) -> None:
        self.release, self.extras = self.release + 1, self.extras ^ {self.unsure}
        self.unsure = None

    def ask(self, server: Server, may_refuse: bool = False) -> None:
        possible = [self.extras] + [self.extras ^ {self.unsure}] * (self.unsure is not None)
        for query in QUERIES:
            status, rows = server.ask(query, number := draw_number(query, self.draw))
            if may_refuse and status == _NO_ROOM:
                self.counts["queries refused"] += 1
            elif not any(rows == sorted(self.data.expected(e, query, number)) for e in possible):
                raise Failed(f"{query} {number} in release {self.release}: {status} {rows}")

    def register(self, server: Server, may_refuse: bool = False) -> None:
        self.unsure = PARTS + self.draw.randrange(EXTRAS)
        status, body = server.toggle(self.unsure, self.extras)
        if may_refuse and status == _NO_ROOM:
            self.counts["changes refused"] += 1
        elif json.loads(_succeeded(status, body))["release"] != self.release + 1:
            raise Failed(f"{body} does not follow release {self.release}")
        else:
            self._acknowledge()

    def change_a_file(self) -> None:
        before, self.data = self.data, self.data.changed(self.draw)
        self.data.write(self.root, before)

    def kill_once(self, activity: str) -> None:
        with self.start() as server:
            self.verify(server)
            if activity == "materializing":
                self.change_a_file()
                self.ask(server)
            killer = threading.Timer(self.draw.uniform(0, _LONGEST_LIFE), server.process.kill)
            killer.start()
            with suppress(OSError, http.client.HTTPException):
                while True:
                    if activity == "registering":
                        self.register(server)
                        continue
                    if activity == "materializing":
                        report = json.loads(_succeeded(*server.call("POST", "/api/tune")))
                        self.counts["materializations seen"] += len(report["materializations"])
                    self.change_a_file()
                    self.ask(server)
            killer.join()
            if server.process.wait() != -9:
                raise Failed(f"The server ended by itself:\n{self.log.read_text()}")
        self.counts[f"kills while {activity}"] += 1

    def fill_once(self, is_mounted: bool) -> None:
        """It fills up under a server, which is killed and starts again with no more room."""
        ballast, room = self.root.parent / "ballast", self.draw.choice([0, 1, 2, 8, 40]) * 4096
        with self.start() as server:
            self.verify(server)
            self.data = (before := self.data).changed(self.draw)
            self.data.write(self.root, before)
            if is_mounted:
                _fill(ballast, room)
            else:
                resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room + 200, -1))
            for _ in range(4):
                if self.unsure is None:
                    self.register(server, may_refuse=True)
                self.verify(server, may_refuse=True)
            status, body = server.call("POST", "/api/tune")
            _succeeded(200 if status == _NO_ROOM else status, body)
        if is_mounted:
            _fill(ballast, 0)
        with self.start() as server:
            self.verify(server, may_refuse=True)
            ballast.unlink(missing_ok=True)
            _succeeded(*server.call("POST", "/api/check"))  # a change does not wait for a retry
            self.verify(server)
            self.register(server)
        self.counts["full disks" if is_mounted else "limits on the size of files"] += 1


def _succeeded(status: int, body: str) -> str:
    if status >= 300:
        raise Failed(body)
    return body


def _fill(ballast: Path, room: int) -> None:
    with ballast.open("ab", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(2**20))
        file.truncate(max(file.tell() - room, 0))


@contextmanager
def _small_disk(folder: Path) -> Iterator[bool]:
    """Gives whether it could be mounted."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", str(folder)]
    is_mounted = (
        bool(shutil.which("mount")) and not subprocess.run(mount, capture_output=True).returncode
    )
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", str(folder)], check=True)


def kills(folder: Path, count: int, seed: int = 0) -> Counter[str]:
    trial = Trial(folder / "killed", folder / "server.log", seed)
    for number in range(count):
        trial.kill_once(ACTIVITIES[number % len(ACTIVITIES)])
    with trial.start() as server:
        trial.verify(server)
    return trial.counts + Counter({"releases between kills": trial.release - 1})


def full_disks(folder: Path, count: int, seed: int = 0) -> Counter[str]:
    with _small_disk(folder / "disk") as is_mounted:
        trial = Trial(folder / "disk/project", folder / "server.log", seed)
        for _ in range(count):
            trial.fill_once(is_mounted)
        with trial.start() as server:
            trial.verify(server)
    return trial.counts


def main(count: int = 100, disks: int = 8, seed: int = 0) -> None:
    with tempfile.TemporaryDirectory() as name:
        counts = kills(Path(name), count, seed) + full_disks(Path(name), disks, seed)
    for what, number in counts.items():
        print(f"{number:5} {what}")
    print("Each restart served the last acknowledged release, with right answers.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
