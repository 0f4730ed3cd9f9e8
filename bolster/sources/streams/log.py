"""One stream's events on disk, numbered from 0. Any thread of any process may use it."""

import hashlib
import json
import os
import shutil
import threading
import time
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock

from bolster.errors import Conflict, DiskFull, SourceError, StateError
from bolster.sources.cache import replacing
from bolster.sources.files import current_stamp
from bolster.sources.streams import lines, segments
from bolster.sources.streams.notes import Key, Notes
from bolster.sources.streams.segments import Frame

FORMAT = 1
MANIFEST = "stream.json"
_MOST_FRAMES = 2**14  # in a segment, since each process reads the heads of the last one's
_LATEST_FRAMES, _LATEST_BYTES = 32, 2**25
_KEY_SECONDS = 7 * 86400  # for which a key is kept at least, though its events are not
_NO_EVENTS = pa.array([], pa.binary())


@dataclass(frozen=True, slots=True)
class Receipt:
    first: int  # the offset of the batch's first event
    count: int
    repeated: bool = False  # its key was known, so that nothing was added


@dataclass(frozen=True, slots=True)
class Extent:
    """The log at one moment."""

    firsts: tuple[int, ...]  # of its segments. Batches are added to the last
    end: int
    size: int = 0  # of the last segment's file
    position: Mapping[str, Any] = field(default_factory=dict)
    appended: float | None = None  # when events last came
    # These two of the last segment only grow, and later extents share them.
    frames: list[Frame] = field(default_factory=list)
    keys: dict[str, Key] = field(default_factory=dict)

    def after(self, frames: list[Frame]) -> "Extent":
        position, appended = dict(self.position), self.appended
        for frame in frames:
            position |= frame.note.get("position", {})
            appended = frame.time if frame.events else frame.note.get("appended", appended)
            if key := frame.note.get("key"):
                self.keys[key] = key, frame.note["digest"], frame.first, frame.events, frame.time
        self.frames.extend(frames)
        end, size = frames[-1].end, frames[-1].at + frames[-1].size
        return replace(self, end=end, size=size, position=position, appended=appended)

    def segment_end(self, offset: int) -> int:
        after = bisect_right(self.firsts, offset)
        return self.firsts[after] if after < len(self.firsts) else self.end


class Log:
    def __init__(self, folder: Path, segment_bytes: int = 2**25) -> None:
        self.folder, self._segment_bytes = folder, segment_bytes
        self._threads, self._is_writing = threading.RLock(), False
        self._latest: tuple[tuple[Frame, pa.Array], ...] = ()  # that this process appended
        folder.mkdir(parents=True, exist_ok=True)
        self._processes = FileLock(folder / ".lock", thread_local=False, poll_interval=0.002)
        with self._processes:
            self.identity = self._identity()
            # An older copy that is put back has the same identity, and gets other events.
            self.edition = self.identity, current_stamp(folder / MANIFEST)
            self._extent = self._loaded(None)
            self.notes = Notes(folder)

    def _identity(self) -> str:
        path = self.folder / MANIFEST
        if not path.exists():
            if not self._firsts():
                self._begin(0, {})
            with replacing(path) as draft, draft.open("w") as out:
                json.dump({"format": FORMAT, "identity": uuid.uuid4().hex}, out)
                out.flush()
                os.fsync(out.fileno())
            for folder in (self.folder, *self.folder.parents[:2]):
                segments.flush_folder(folder)
        try:
            manifest = json.loads(path.read_bytes())
            if (found := manifest["format"]) != FORMAT:
                cause = f"The log has format {found}, and this Bolster reads format {FORMAT}"
                raise StateError(cause, "A newer Bolster wrote it: upgrade.", file=str(path))
            return str(manifest["identity"])
        except (ValueError, KeyError, TypeError) as error:
            raise segments.damaged(path, "this file cannot be read") from error

    def is_current(self) -> bool:
        """False once its folder has been deleted, or replaced."""
        return current_stamp(self.folder / MANIFEST) == self.edition[1]

    def _path(self, first: int, suffix: str = "log") -> Path:
        return self.folder / f"{first:020}.{suffix}"

    def _firsts(self) -> tuple[int, ...]:
        stems = (name.partition(".")[0] for name in os.listdir(self.folder))
        return tuple(sorted({int(stem) for stem in stems if stem.isdigit()}))

    def _begin(self, first: int, note: Mapping[str, Any]) -> None:
        with replacing(self._path(first)) as draft, draft.open("wb") as out:
            segments.write_frame(out, first, _NO_EVENTS, time.time(), note)
        segments.flush_folder(self.folder)

    def _is_stale(self, known: Extent) -> bool:
        start, last = known.firsts[0], known.firsts[-1]
        stamp = current_stamp(self._path(last))
        return (
            not stamp
            or stamp[1] != known.size
            or (known.end > last and self._path(known.end).exists())
            or not (self._path(start, "parquet").exists() or self._path(start).exists())
        )

    def _loaded(self, known: Extent | None) -> Extent:
        """With what other processes wrote, and without what a killed one left half written."""
        firsts = self._firsts()
        if not firsts or not (path := self._path(firsts[-1])).exists():
            raise segments.damaged(self.folder, "its last file is missing")
        is_same = known and known.firsts[-1] == firsts[-1]
        found = replace(known, firsts=firsts) if known and is_same else Extent(firsts, firsts[-1])
        if frames := segments.scan(path, found.size):
            found = found.after(frames)
        with path.open("r+b") as file:
            if not 0 < found.size <= (size := file.seek(0, os.SEEK_END)):
                raise segments.damaged(path, "it has been cut short")
            if size > found.size:
                file.truncate(found.size)
            os.fsync(file.fileno())  # a writer may have been killed just before it did so
        return found

    @contextmanager
    def _writing(self) -> Iterator[Extent]:
        with self._threads, self._processes:
            if self._is_stale(self._extent):
                self._extent = self._loaded(self._extent)
            self._is_writing = True
            try:
                yield self._extent
            except OSError as error:
                remedy = "Check the disk, and the folder's permissions."
                cause = f"The log cannot be written: {error.strerror or error}"
                failure = StateError(cause, remedy, file=str(self.folder))
                raise DiskFull.behind(error) or failure from error
            finally:
                self._is_writing = False

    def extent(self) -> Extent:
        """It has every batch that was acknowledged. It does not wait for this process's writes."""
        if not self._is_writing and self._is_stale(self._extent):
            with self._writing():
                pass
        return self._extent

    @property
    def start(self) -> int:
        return self.extent().firsts[0]

    @property
    def end(self) -> int:
        return self.extent().end

    @property
    def position(self) -> Mapping[str, Any]:
        return self.extent().position

    def append(
        self,
        events: pa.Array,
        key: str | None = None,
        position: Mapping[str, Any] | None = None,
        admit: Callable[[int], None] = lambda end: None,
    ) -> Receipt:
        """`admit` may refuse a batch that is no repeat."""
        note: dict[str, Any] = {"position": dict(position)} if position else {}
        if key:
            note |= {"key": key, "digest": hashlib.sha256(lines.joined(events)).hexdigest()[:32]}
        with self._writing() as known:
            if key and (earlier := known.keys.get(key) or self.notes.key(key)):
                if earlier[1] != note["digest"]:
                    cause = f"The key '{key}' came before with other events, so none was added"
                    raise Conflict(cause, "Give each batch a key of its own.")
                return Receipt(earlier[2], earlier[3], repeated=True)
            if len(events):
                admit(known.end)
            elif not note:
                return Receipt(known.end, 0)
            if known.size >= self._segment_bytes or len(known.frames) >= _MOST_FRAMES:
                known = self._sealed(known)
            path = self._path(known.firsts[-1])
            try:
                with path.open("r+b") as file:
                    file.seek(known.size)
                    frame = segments.write_frame(file, known.end, events, time.time(), note)
            except BaseException:
                os.truncate(path, known.size)
                raise
            self._keep(frame, events)
            self._extent = known.after([frame])
            return Receipt(frame.first, frame.events)

    def _keep(self, frame: Frame, events: pa.Array) -> None:
        """A consumer that keeps up need not read back what has just been written."""
        latest = (*self._latest[1 - _LATEST_FRAMES :], (frame, events))
        while sum(each.size for each, _ in latest) > _LATEST_BYTES:
            latest = latest[1:]
        self._latest = latest if self.notes.of("consumer") else ()

    def _sealed(self, known: Extent) -> Extent:
        if known.end == known.firsts[-1]:
            return known
        self.notes.keep_keys(known.keys.values())
        self._begin(known.end, {"position": known.position, "appended": known.appended})
        self._extent = self._loaded(known)
        return self._extent

    def seal(self) -> None:
        """Begins a new segment, so that all events so far can be compacted."""
        with self._writing() as known:
            self._sealed(known)

    def _frames(self, known: Extent, first: int) -> list[Frame]:
        if first == known.firsts[-1]:
            return known.frames
        frames = _sealed_frames(self._path(first), self.edition)
        if not frames or frames[-1].end != known.segment_end(first):
            raise segments.damaged(self._path(first), "its end, or the file after it, is missing")
        return frames

    def _read(
        self,
        start: int,
        stop: int,
        column: str,
        of_frames: Callable[[Path, list[Frame]], pa.Array],
    ) -> pa.Array:
        known = self.extent()
        if start >= known.firsts[0]:
            first = known.firsts[bisect_right(known.firsts, start) - 1]
            with suppress(FileNotFoundError):  # it has been compacted
                frames = self._frames(known, first)
                low = bisect_right(frames, start, key=lambda each: each.end)
                frames = frames[low : bisect_left(frames, stop, key=lambda each: each.first)]
                return of_frames(self._path(first), frames)
            with suppress(FileNotFoundError):
                path = self._path(first, "parquet")
                return segments.read_parquet(path, column, start - first, stop - first)
        raise Expired(
            f"Event {start} of the stream {self.folder.name} is no longer kept",
            "Try again, or raise streams.retention in bolster.toml.",
        )

    def events(self, start: int, stop: int) -> pa.Array:
        """Some of one segment's, as lines."""

        def of_frames(path: Path, frames: list[Frame]) -> pa.Array:
            kept = [events for frame, events in self._latest if frame in frames]
            if len(kept) < len(frames) or not kept:
                kept = [segments.read_frames(path, frames)]
            whole = kept[0] if len(kept) == 1 else pa.concat_arrays(kept)
            return whole.slice(start - frames[0].first, stop - start)

        return self._read(start, stop, "event", of_frames)

    def received(self, offset: int) -> float:
        """When the event was appended."""

        def of_frames(_: Path, frames: list[Frame]) -> pa.Array:
            return pa.array([int(frames[0].time * 1000)], pa.timestamp("ms"))

        return float(self._read(offset, offset + 1, "received", of_frames)[0].value / 1000)

    def uncompacted(self) -> list[int]:
        return [first for first in self.extent().firsts[:-1] if self._path(first).exists()]

    def compact(self, first: int) -> None:
        """Rewrites a sealed segment as Parquet, while batches go on being added."""
        with FileLock(self.folder / ".compacting"):
            if (path := self._path(first)).exists():
                with self._writing():  # so that no draft here is a live process's
                    for draft in self.folder.glob(".*.tmp"):
                        draft.unlink()
                frames = self._frames(self.extent(), first)
                segments.write_parquet(path, frames, self._path(first, "parquet"))
                path.unlink()

    def trim(self, offset: int) -> None:
        """Drops the sealed segments that end at the offset or before, but none that is unread."""
        with FileLock(self.folder / ".compacting"), self._writing() as known:
            offset = min([offset, *self.notes.of("consumer").values()])
            for first in known.firsts[:-1]:
                if known.segment_end(first) <= offset:
                    for suffix in ("log", "parquet"):
                        self._path(first, suffix).unlink(missing_ok=True)
                    segments.flush_folder(self.folder)  # so that a crash leaves no gap
            self._extent = self._loaded(known)
            self.notes.drop_keys(self._extent.firsts[0], time.time() - _KEY_SECONDS)

    def size(self) -> int:
        stamps = map(current_stamp, self.folder.glob("[0-9]*"))
        return sum(stamp[1] for stamp in stamps if stamp)

    def copy_to(self, folder: Path) -> None:
        """The log as it is at one moment. Sealed segments never change, and so are linked."""
        with FileLock(self.folder / ".compacting"), self._writing() as known:
            self.notes.copy_to(folder)
            for path in (self.folder / MANIFEST, *self.folder.glob("[0-9]*")):
                if path.name not in (MANIFEST, self._path(known.firsts[-1]).name):
                    with suppress(OSError):
                        os.link(path, folder / path.name)
                        continue
                shutil.copyfile(path, folder / path.name)


class Expired(SourceError):
    """Retention has dropped the events that were asked for."""


@lru_cache(maxsize=4)
def _sealed_frames(path: Path, edition: object) -> list[Frame]:
    return segments.scan(path)
