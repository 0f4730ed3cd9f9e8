"""Finding a wrapper's files, and pinning their versions."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch, fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import IO

from bolster.errors import SourceError
from bolster.model.wrapper import Wrapper
from bolster.variables import concealed, expand, unexpand

STATE_FOLDER = ".bolster"
_MEMBER = re.compile(r"(.*\.zip)/(.+)", re.IGNORECASE)
Stamp = tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class FileVersion:
    path: str  # absolute, with links resolved
    name: str  # as the wrapper would write it, with variables unexpanded
    base_name: str
    stamp: Stamp
    member: str = ""  # of the zip archive at `path`

    @property
    def size(self) -> int:
        return self.stamp[1]

    def open(self) -> IO[bytes]:
        return open(self.path, "rb")


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def current_stamp(path: str | Path) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def is_glob(path: str) -> bool:
    return re.search(r"[*?\[]", path) is not None


def find_files(wrapper: Wrapper, root: Path) -> tuple[FileVersion, ...]:
    """Every query calls this twice for each of its wrappers."""
    read, folder = wrapper.declaration.read, f"{root}/wrappers"

    def shown(name: str) -> str:
        return unexpand(name, read.path) if "$" in read.path else name

    def is_wanted(name: str) -> bool:
        return not (read.exclude and is_excluded(shown(name), read.exclude))

    def matches(pattern: str) -> list[str]:
        pattern = os.path.expanduser(expand(pattern) if "$" in pattern else pattern)
        if os.path.lexists(os.path.join(folder, pattern)):
            return [pattern]
        return _matches(pattern, Path(folder), is_wanted, read.path)

    pattern, member = split_member(read.path)
    names = matches(pattern)
    if member and any(os.path.isdir(os.path.join(folder, name)) for name in names):
        names = matches(read.path)  # it is only named like a zip
    found = {}
    for name in filter(is_wanted, names):
        try:
            path, status = _resolved(os.path.join(folder, name))
        except OSError as error:
            cause = f"{shown(name)} cannot be read: {error.strerror}"
            raise SourceError(cause, "Restore it.") from error
        if stat.S_ISREG(status.st_mode) and STATE_FOLDER not in path.split(os.sep):
            found[path] = FileVersion(path, shown(name), os.path.basename(name), stamp_of(status))
    return tuple(found.values())


def _resolved(path: str) -> tuple[str, os.stat_result]:
    """Following links takes a call for each folder, so the last result is tried first."""
    with suppress(OSError):
        status = os.stat(path)
        real = _real_path(path, status.st_dev, stamp_of(status))
        if real == path or os.path.samestat(os.stat(real), status):
            return real, status
    real = os.path.realpath(path)
    return real, os.stat(real)


@lru_cache(maxsize=2**16)
def _real_path(path: str, *_: object) -> str:
    return os.path.realpath(path)


def split_member(path: str) -> tuple[str, str]:
    """`feed.zip/stops.txt` is an archive and its member. Other paths have no member."""
    found = _MEMBER.fullmatch(path)
    return (found[1], found[2]) if found else (path, "")


def is_excluded(name: str, patterns: Iterable[str]) -> bool:
    texts = (name, os.path.basename(name))
    return any(text == each or fnmatch(text, each) for each in patterns for text in texts)


def _matches(
    pattern: str, folder: Path, is_wanted: Callable[[str], bool], written: str
) -> list[str]:
    """A name may hold brackets that are not meant as a pattern: what exists as written is taken."""
    literal = pattern
    while literal != os.path.dirname(literal) and not os.path.lexists(folder / literal):
        literal = os.path.dirname(literal)
    rest = pattern[len(literal) :]
    try:
        for spelling in (rest, rest.replace("[", "[[]")):
            parts = [part for part in spelling.split(os.sep) if part]
            if names := sorted(set(_walk(folder, literal, parts, is_wanted))):
                return names
    except OSError as error:
        shown = concealed(str(error.filename).removeprefix(f"{folder}{os.sep}"), [written])
        remedy = "Make it readable, or add it to read.exclude."
        raise SourceError(f"{shown} cannot be listed: {error.strerror}", remedy) from error
    # Before its first wrapper is written, a project may have no folder for them.
    return [pattern] if os.path.exists(os.path.normpath(folder / pattern)) else []


def _walk(
    root: Path, name: str, parts: list[str], is_wanted: Callable[[str], bool]
) -> Iterator[str]:
    """As `glob`, which passes over a folder that it cannot read as if it were empty."""
    try:
        if not parts:
            os.lstat(root / name)
            yield name
            return
        part, *rest = parts
        if not is_glob(part):
            yield from _walk(root, os.path.join(name, part), rest, is_wanted)
            return
        with os.scandir(root / name) as listing:
            entries = [each for each in listing if each.name[0] != "." or part[0] == "."]
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        if is_wanted(name) and is_wanted(os.path.join(name, "")):
            raise
        return
    if part == "**" and rest:
        yield from _walk(root, name, rest, is_wanted)
    for entry in (each for each in entries if fnmatchcase(each.name, part)):
        below = os.path.join(name, entry.name)
        if part == "**" and entry.is_dir():
            leads_back = entry.is_symlink() and (root / name).resolve().is_relative_to(
                Path(entry).resolve()
            )
            yield from () if leads_back else _walk(root, below, parts, is_wanted)
        elif not rest:
            yield below
        elif part != "**":
            yield from _walk(root, below, rest, is_wanted)
