"""Finding a wrapper's files, and pinning their versions."""

import glob
import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from bolster.errors import SourceError
from bolster.model.wrapper import Wrapper

STATE_FOLDER = ".bolster"
VARIABLE = re.compile(r"\$\{(\w+)\}")
Stamp = tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class FileVersion:
    path: str  # absolute, with links resolved
    name: str  # as the wrapper would write it, with variables unexpanded
    base_name: str
    stamp: Stamp

    @property
    def size(self) -> int:
        return self.stamp[1]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def current_stamp(path: str | Path) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def expand(text: str) -> str:
    """Replaces each ${NAME} by that environment variable."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise SourceError(f"the environment variable {found[1]} is not set", "Set it.")
        return os.environ[found[1]]

    return VARIABLE.sub(value, text)


def unexpand(text: str, written: Iterable[str]) -> str:
    """Puts back each variable that the `written` paths name, wherever its value shows."""
    for name in {name for path in written for name in VARIABLE.findall(path)}:
        if (value := os.environ.get(name, "")).strip("/"):
            forms = (os.path.realpath(value), value) if os.path.isabs(value) else (value,)
            for form in forms:
                text = re.sub(rf"(?<!\w){re.escape(form.rstrip('/'))}(?!\w)", f"${{{name}}}", text)
    return text


def is_glob(path: str) -> bool:
    return re.search(r"[*?\[]", path) is not None


def find_files(wrapper: Wrapper, root: Path) -> tuple[FileVersion, ...]:
    read, folder = wrapper.declaration.read, root / "wrappers"
    found = {}
    for name in _matches(os.path.expanduser(expand(read.path)), folder):
        shown, base_name = unexpand(name, [read.path]), os.path.basename(name)
        if any(_is_like(text, each) for each in read.exclude for text in (shown, base_name)):
            continue
        path = os.path.realpath(folder / name)
        try:
            status = os.stat(path)
        except OSError as error:
            raise SourceError(f"{shown} cannot be read: {error.strerror}", "Restore it.") from error
        if stat.S_ISREG(status.st_mode) and STATE_FOLDER not in path.split(os.sep):
            found[path] = FileVersion(path, shown, base_name, stamp_of(status))
    return tuple(found.values())


def _is_like(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch(name, pattern)


def _matches(pattern: str, folder: Path) -> list[str]:
    """A name may hold brackets that are not meant as a pattern: what exists as written is taken."""
    literal = pattern
    while literal != os.path.dirname(literal) and not os.path.lexists(folder / literal):
        literal = os.path.dirname(literal)
    rest = pattern[len(literal) :]
    for spelling in (rest, rest.replace("[", "[[]")):
        if names := glob.glob(glob.escape(literal) + spelling, root_dir=folder, recursive=True):
            return sorted(names)
    # Before its first wrapper is written, a project may have no folder for them.
    return [pattern] if os.path.exists(os.path.normpath(folder / pattern)) else []
