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
    stamp: Stamp

    @property
    def base_name(self) -> str:
        return os.path.basename(expand(self.name))


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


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
        if value := os.environ.get(name):
            forms = (os.path.realpath(value), value) if os.path.isabs(value) else (value,)
            for form in forms:
                text = re.sub(rf"(?<!\w){re.escape(form.rstrip('/'))}(?!\w)", f"${{{name}}}", text)
    return text


def is_glob(path: str) -> bool:
    return re.search(r"[*?\[]", path) is not None


def find_files(wrapper: Wrapper, root: Path) -> tuple[FileVersion, ...]:
    read, folder = wrapper.declaration.read, root / "wrappers"
    pattern = os.path.expanduser(expand(read.path))
    # A name may hold brackets that are not meant as a pattern.
    names = [pattern] if os.path.exists(os.path.normpath(folder / pattern)) else []
    for spelling in (pattern, pattern.replace("[", "[[]")):
        names = names or sorted(glob.glob(spelling, root_dir=folder, recursive=True))
    found = {}
    for name in names:
        if any(
            fnmatch(name, each) or fnmatch(os.path.basename(name), each) for each in read.exclude
        ):
            continue
        path, shown = os.path.realpath(folder / name), unexpand(name, [read.path])
        try:
            status = os.stat(path)
        except OSError as error:
            raise SourceError(f"{shown} cannot be read: {error.strerror}", "Restore it.") from error
        if stat.S_ISREG(status.st_mode) and STATE_FOLDER not in path.split(os.sep):
            found[path] = FileVersion(path, shown, stamp_of(status))
    return tuple(found.values())
