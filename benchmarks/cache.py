"""Generated data and loaded databases, kept outside the repository."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from benchmarks.model import Unavailable

_reloaded: set[str] | None = None


def root() -> Path:
    # Not below the home folder, which PostgreSQL's own user may be unable to enter.
    default = Path(tempfile.gettempdir(), f"bolster-benchmarks-{os.getuid()}")
    folder = Path(os.environ.get("BOLSTER_BENCHMARK_CACHE") or default).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise Unavailable("The cache belongs to another user. Set BOLSTER_BENCHMARK_CACHE.")
    return folder


def shared(path: str) -> Path:
    """A path among the public suites and data."""
    folder = os.environ.get("BOLSTER_SHARED")
    if not folder or not Path(folder, path).exists():
        raise Unavailable(f"Set BOLSTER_SHARED to the folder that holds {path}.")
    return Path(folder, path).resolve()


def digest(*definition: object) -> str:
    """For a name that changes when what it was made from does."""
    text = repr(definition).replace(str(root()), "")
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def cached(name: str, make: Callable[[Path], object], anew: bool = False) -> Path:
    """The folder that `make` fills once. An interrupted attempt is never taken for it."""
    folder, draft = root() / name, root() / f"{name}.draft"
    with FileLock(root() / f"{name}.lock"):
        if anew or not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
    return folder.resolve()


def reload_databases() -> None:
    """From now on, each database is loaded again on its first use, and the load is timed."""
    global _reloaded
    _reloaded = set()


def database(name: str, load: Callable[[Path], float | None]) -> tuple[Path, dict[str, float]]:
    """A peer's database, with its load time if a `--fresh` run took it.

    `load` may return the seconds that count, where only a part of its work is the peer's.
    """
    anew = _reloaded is not None and name not in _reloaded

    def make(folder: Path) -> None:
        start = time.perf_counter()
        seconds = load(folder) or time.perf_counter() - start
        if anew:
            (folder / "load-seconds").write_text(str(seconds))
            _reloaded.add(name)

    folder = cached(name, make, anew)
    timed = folder / "load-seconds"
    return folder, {"load_seconds": float(timed.read_text())} if timed.exists() else {}
