"""Running other programs."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.model import Failed, Unavailable

BOLSTER = [sys.executable, "-m", "bolster"]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float  # with its children's
    peak_megabytes: float


def program(name: str, *more: Path) -> str:
    """Looks beside this Python, on the PATH, and then in `more`."""
    folders = [Path(sys.executable).parent, os.environ["PATH"], *more]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return found
    raise Unavailable(f"{name} is not installed")


def output(*command: object, **options) -> str:
    """Runs a step of some system's set-up."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        print(done.stdout[-2000:], done.stderr[-2000:], sep="\n", file=sys.stderr)
        raise Unavailable(f"{Path(str(command[0])).name} failed with status {done.returncode}")
    return done.stdout


def measured(command: list, folder: Path) -> Usage:
    """Runs a whole process in `folder`."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, process.returncode, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise Failed(log.read())
    return Usage(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def peak_megabytes(pid: int) -> float | None:
    """The most memory that a running process has held, where the system tells."""
    status = Path(f"/proc/{pid}/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), None)
