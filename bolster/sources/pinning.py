"""Listing the versions of the files that a source's wrappers match."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bolster.engines.duck import Engine
from bolster.errors import SourceError
from bolster.model.wrapper import Wrapper
from bolster.sources.archives import unpacked
from bolster.sources.cluster.files import is_remote, on_cluster
from bolster.sources.files import FileVersion, Stamp, current_stamp, find_files
from bolster.sources.problems import Problem
from bolster.sources.remote import Downloads, request_key

if TYPE_CHECKING:
    from bolster.engines import spark

# The files that each schema version of one source matches, or why they cannot be listed.
Pin = Mapping[Wrapper, tuple[FileVersion, ...] | Problem]


@dataclass(frozen=True, slots=True)
class Prefix(FileVersion):
    """In the place of a stream's files: its log up to an offset."""

    end: int = 0
    terms: object = None  # differs if the same events may be read in another way


def is_logged(wrapper: Wrapper, pin: Pin) -> bool:
    """A fix is tried on files that hold some of a stream's events, in the place of its log."""
    files = pin[wrapper]
    return wrapper.is_stream and (isinstance(files, Problem) or isinstance(files[0], Prefix))


def pin_files(
    versions: Iterable[Wrapper],
    root: Path,
    downloads: Downloads,
    earlier: Pin | None = None,
    cluster: "spark.Engine | None" = None,
) -> Pin:
    """`earlier` is the same query's first pin: what that downloaded is not fetched again."""
    pinned: dict[Wrapper, tuple[FileVersion, ...] | Problem] = {}
    listed: dict[object, tuple[FileVersion, ...]] = {}  # so that a shared glob is listed once
    own = {wrapper.name: wrapper for wrapper in versions}
    joined = {each.name: each for wrapper in own.values() for each in wrapper.joined_wrappers}
    every = tuple((joined | own).values())
    shared: Pin = {}
    if cluster and cluster.settings.shared:
        from bolster.sources.cluster.pinning import pin_shared

        shared = pin_shared(every, joined, root, cluster, earlier)
    for wrapper in every:
        read = wrapper.declaration.read
        place = request_key(wrapper) if read.url else read.path
        pattern = (place, read.exclude, read.member, wrapper.format)
        try:
            if wrapper in shared:
                pinned[wrapper] = shared[wrapper]
            elif read.database or read.stream:
                pinned[wrapper] = ()
            elif read.url and earlier and not on_cluster(earlier[wrapper]):
                pinned[wrapper] = earlier[wrapper]
            elif pattern in listed:
                pinned[wrapper] = listed[pattern]
            elif read.url:
                siblings = tuple(each for each in every if each.source == wrapper.source)
                fetched = downloads.files(wrapper, siblings)
                pinned[wrapper] = listed[pattern] = fetched.holding(unpacked(wrapper, fetched))
            else:
                found = find_files(wrapper, root)
                pinned[wrapper] = listed[pattern] = unpacked(wrapper, found)
        except SourceError as error:
            pinned[wrapper] = Problem("unreadable", error.cause, error.remedy)
    return pinned


@dataclass(frozen=True, slots=True)
class Settled:
    """The pin of wrappers that each name one local file. It holds while those keep their stamps."""

    versions: tuple[Wrapper, ...]
    pin: Pin
    stamps: Mapping[str, Stamp]  # by each path as it is written, and as it was resolved

    @classmethod
    def of(cls, versions: tuple[Wrapper, ...], pin: Pin, root: Path) -> "Settled | None":
        stamps: dict[str, Stamp] = {}
        for wrapper, files in pin.items():
            read = wrapper.declaration.read
            if isinstance(files, Problem) or read.url or len(files) != 1:
                return None
            (file,) = files
            if type(file) is not FileVersion or file.name != read.path or "$" in read.path:
                return None
            stamps |= dict.fromkeys(
                (os.path.join(root, "wrappers", read.path), file.path), file.stamp
            )
        return cls(versions, pin, stamps)

    def holds_for(self, versions: tuple[Wrapper, ...]) -> bool:
        stamps = self.stamps
        return versions == self.versions and [*map(current_stamp, stamps)] == [*stamps.values()]


def noticed(pin: Pin, engine: Engine) -> Pin:
    for wrapper, files in pin.items():
        if wrapper.format == "parquet" and not isinstance(files, Problem):
            for file in files:
                if not is_remote(file):
                    engine.notice(file.path, file.stamp)
    return pin


def unheld(pin: Pin) -> Pin:
    """An equal pin that does not keep its downloads on disk, to be remembered."""
    return {w: files if isinstance(files, Problem) else tuple(files) for w, files in pin.items()}
