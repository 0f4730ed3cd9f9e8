"""Being told by the system when a file changes, so that an idle server lists none.

Only the folders that a path leads through are watched, each on its own: a project may also hold
a virtual environment, and always holds the state folder.
"""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bolster.errors import SourceError
from bolster.model.wrapper import Wrapper
from bolster.sources.files import current_stamp, is_glob, split_member
from bolster.variables import expand

log = logging.getLogger("bolster")
Lookout = tuple[str, str, bool]  # a real folder, a pattern for names in it, and if they are files
_STEP, _BATCH, _POLL = 50, 100, 1000  # milliseconds


def paths_of(versions: Iterable[Wrapper], root: Path) -> frozenset[str]:
    """The absolute globs of the local files that the wrappers read or join."""
    wrappers = (each for own in versions for each in (own, *own.joined_wrappers))
    return frozenset(path for wrapper in wrappers for path in local_paths(wrapper, root))


def local_paths(wrapper: Wrapper, root: Path) -> list[str]:
    """None for a URL or a server."""
    read, folder = wrapper.declaration.read, root / "wrappers"
    with suppress(SourceError):  # a variable is not set, which a check will report
        if read.path:
            written = (read.path, split_member(read.path)[0])
            return [os.path.join(folder, os.path.expanduser(expand(each))) for each in written]
        if wrapper.is_database:
            from bolster.sources.databases.location import place_of

            return place_of(read.location, folder).files
    return []


def _matches(name: str, pattern: str) -> bool:
    is_hidden = name.startswith(".") and not pattern.startswith(".")
    return name == pattern or (not is_hidden and fnmatchcase(name, pattern))


def _lookouts(folder: str, parts: tuple[str, ...], seen: set[object]) -> Iterator[Lookout]:
    """Wherever a change could alter what `parts` match below the real `folder`."""
    if not parts or (folder, parts) in seen or not os.path.isdir(folder):
        return
    seen.add((folder, parts))
    part, rest = parts[0], parts[1:]
    if part == os.pardir:
        yield from _lookouts(os.path.dirname(folder), rest, seen)
        return
    yield folder, part, not rest
    if part == "**":
        yield from _lookouts(folder, rest, seen)
    names = [part]
    if is_glob(part) and not os.path.lexists(os.path.join(folder, part)):
        with suppress(OSError), os.scandir(folder) as listing:
            leading_on = (each.name for each in listing if each.is_symlink() or each.is_dir())
            names = [name for name in leading_on if _matches(name, part)]
    for path in (os.path.join(folder, name) for name in names):
        below = parts if part == "**" and os.path.isdir(path) else rest
        if os.path.islink(path):
            target = Path(folder, os.readlink(path))
            if (path, below) not in seen:  # links may form a loop
                seen.add((path, below))
                yield from _lookouts(target.anchor, (*target.parts[1:], *below), seen)
        else:
            yield from _lookouts(path, below, seen)


class Watcher:
    """Each thing that is watched has a name and some absolute globs. One thread uses it."""

    def __init__(self, root: Path) -> None:
        self._settled = {(str(each.parent), each.name) for each in (root, *root.parents)}
        self._paths: Mapping[str, frozenset[str]] = {}
        self._lookouts: dict[str, frozenset[Lookout]] = {}
        self._by_folder: dict[str, dict[tuple[str, bool], set[str]]] = {}
        self._logs: dict[str, object] = {}  # the size and time of each
        self._notify: Any = None
        self._backlog: set[tuple[int, str]] = set()

    def watch(self, paths: Mapping[str, frozenset[str]]) -> None:
        stale = [name for name in paths if paths[name] != self._paths.get(name)]
        self._paths = paths
        self._lookouts = {name: each for name, each in self._lookouts.items() if name in paths}
        self._survey(stale, restart=False)

    def changed(self, stopping: threading.Event, patience: float = 1) -> set[str]:
        """The names of what changed. It waits for up to `patience` seconds."""
        from watchfiles._rust_notify import WatchfilesRustInternalError

        events, self._backlog = self._backlog, set()
        try:
            found = events or self._notify.watch(_BATCH, _STEP, int(patience * 1000), stopping)
        except (WatchfilesRustInternalError, OSError):  # as for a name that is not Unicode
            self._survey(self._paths, restart=True)
            return set(self._paths)
        names: set[str] = set()
        moved: set[str] = set()  # those that may now lead through other folders
        for _, path in () if isinstance(found, str) else found:
            folder, base = os.path.split(path)
            for (pattern, is_file), owners in self._by_folder.get(folder, {}).items():
                if not _matches(base, pattern):
                    continue
                if os.path.islink(path) or os.path.isdir(path):
                    moved |= owners
                elif is_file:
                    names |= set() if self._is_only_read(path, pattern) else owners
                elif pattern != "**" or path in self._by_folder:
                    moved |= owners
        if moved:
            self._survey(moved, restart=True)  # a folder that was made anew has lost its watch
        return names | moved

    def _is_only_read(self, path: str, pattern: str) -> bool:
        """Those who read a SQLite file make, touch and remove its log."""
        if not pattern.endswith("-wal"):
            return False
        stamp = current_stamp(path)
        known, self._logs[path] = self._logs.get(path), stamp and stamp[1:3]
        return not (stamp and stamp[1]) or known == stamp[1:3]

    def _survey(self, names: Iterable[str], restart: bool) -> None:
        for name in names:
            seen: set[object] = set()
            starts = map(Path, self._paths[name])
            self._lookouts[name] = frozenset(
                each for path in starts for each in _lookouts(path.anchor, path.parts[1:], seen)
            )
        by_folder: dict[str, dict[tuple[str, bool], set[str]]] = defaultdict(dict)
        for name, lookouts in self._lookouts.items():
            for folder, pattern, is_file in lookouts:
                if (folder, pattern) not in self._settled:  # the project itself stays where it is
                    by_folder[folder].setdefault((pattern, is_file), set()).add(name)
        restart = restart or by_folder.keys() != self._by_folder.keys()
        self._by_folder = dict(by_folder)
        if restart:
            self._restart()

    def _restart(self) -> None:
        """The old watch ends after the new one has begun, so that nothing falls between."""
        from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

        def start(polling: bool) -> Any:
            folders = [each for each in self._by_folder if os.access(each, os.R_OK)]
            return RustNotify(folders, False, polling, _POLL, False, True)

        old = self._notify
        try:
            self._notify = start(polling=False)
        except FileNotFoundError:  # one went just now
            self._notify = start(polling=False)
        except (OSError, WatchfilesRustInternalError) as error:
            log.info("Files cannot be watched (%s), and are polled instead.", type(error).__name__)
            self._notify = start(polling=True)
        if old:
            with old, suppress(WatchfilesRustInternalError, OSError):
                left = old.watch(1, 1, 1, None)
                self._backlog |= set() if isinstance(left, str) else left
