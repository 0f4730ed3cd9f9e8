"""The places that Spark and this server both see: folders, and prefixes on S3."""

import glob
import hashlib
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bolster import settings
from bolster.errors import Conflict, DiskFull, EngineError, Forbidden, InvalidInput, SourceError
from bolster.variables import expand

S3 = "s3://"
_ABANDONED = 7 * 86_400  # seconds, after which a killed process's files are removed
_HADOOP = "spark.hadoop.fs.s3a."


def expanded(text: str) -> str:
    try:
        return expand(text)
    except SourceError as unset:
        cause = f"in [spark], {unset.cause}"
        raise InvalidInput(cause, unset.remedy, file="bolster.toml") from None


class Refused(EngineError, OSError):
    """By S3. Whoever can do without a file passes over it as over any OSError."""


@dataclass(frozen=True)
class Bucket:
    files: Any  # Arrow's file system
    options: Mapping[str, str]  # for Spark, each without its `fs.s3a.`

    @property
    def scheme(self) -> str:
        """Hadoop keeps one client for a scheme and a bucket, whatever keys a later job gives."""
        given = repr(sorted(self.options.items())).encode()
        return "s3a" + (hashlib.sha256(given).hexdigest()[:16] if self.options else "")


class Storage:
    def __init__(
        self, root: Path, state: Path, own: settings.Spark, concealed: Callable[[str], str]
    ) -> None:
        self._root, self._state, self._own, self._concealed = root, state, own, concealed
        self.is_local = own.url is None or own.url.startswith("local")
        self._new: set[str] = set()  # the folders that exports are being written to
        self._lock = threading.Lock()
        self._buckets: dict[str, Bucket] = {}
        self._pinned: dict[str, tuple[Bucket, object, str]] = {}  # see `pin`

    def _place(self, written: str) -> str:
        text = expanded(written)
        if text.startswith(S3):
            return text.rstrip("/")
        return os.path.realpath(self._root / os.path.expanduser(text)).rstrip("/")

    @cached_property
    def _shared(self) -> tuple[str, ...]:
        return tuple(self._place(each) + "/" for each in self._own.shared)

    @cached_property
    def staging(self) -> str | None:
        """This project's own folder there."""
        if self._own.staging is None:
            return os.path.realpath(self._state / "cluster") if self.is_local else None
        name = hashlib.sha256(os.fsencode(os.path.realpath(self._state))).hexdigest()[:12]
        return f"{self._place(self._own.staging)}/bolster-{name}"

    @property
    def folders(self) -> set[Path]:
        """What DuckDB must be allowed, to read what Spark has staged. It reads globs."""
        if self.staging is None or self.staging.startswith(S3):
            return set()
        return {Path(self.staging), Path(glob.escape(self.staging))}

    @cached_property
    def scratch(self) -> str | None:
        """This process's own folder, within that."""
        if self.staging is None:
            return None
        for each in self.listing(f"{self.staging}/tmp"):
            made = each.base_name.partition("-")[0]
            if made.isdigit() and time.time() - int(made) > _ABANDONED:
                self.remove(f"{self.staging}/tmp/{each.base_name}")
        return f"{self.staging}/tmp/{time.time():.0f}-{uuid.uuid4().hex}"

    def is_shared(self, path: str) -> bool:
        return (path + "/").startswith(self._shared)

    def is_staged(self, path: str) -> bool:
        return self.staging is not None and path.startswith(self.staging + "/")

    def reaches(self, path: str) -> bool:
        """Whether Spark can read the file. It passes over some names in silence."""
        if re.search(r"^[._]|:|\._COPYING_$", os.path.basename(path)):
            return False
        is_near = self.is_local and not path.startswith(S3)
        return is_near or self.is_shared(path) or self.is_staged(path)

    def pin(self, path: str, bucket: Bucket, version: object, source: str) -> bool:
        """Notes how to reach one of the users' objects. False if its URL means another one too."""
        known, _, owner = self._pinned.get(path, (bucket, None, source))
        if owner != source and known.options.get("endpoint") != bucket.options.get("endpoint"):
            return False
        self._pinned[path] = bucket, version, source
        return True

    @property
    def keys(self) -> set[str]:
        """Those of the wrappers, which Spark is given for their objects."""
        given = (bucket.options.items() for bucket, _, _ in self._pinned.copy().values())
        return {value for each in given for k, value in each if k.endswith((".key", ".token"))}

    @contextmanager
    def located(self, path: str) -> Iterator[tuple[Any, str]]:
        """Arrow's file system for the path, and its name there. Its errors may repeat secrets."""
        from pyarrow import fs

        if not path.startswith(S3):
            yield fs.LocalFileSystem(), path
            return
        with self._asking():
            yield self.bucket_of(path).files, path.removeprefix(S3)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except Refused:
            raise
        except OSError as error:
            cause = f"A request to S3 failed: {self._concealed(str(error)).rstrip('.')}"
            remedy = "Check the bucket and its keys, in the wrapper or in spark.options."
            raise DiskFull.behind(error) or Refused(cause, remedy) from None

    def bucket_of(self, path: str) -> Bucket:
        """What no wrapper reads has the keys that Spark is given."""
        if path in self._pinned:
            return self._pinned[path][0]
        name = path.removeprefix(S3).partition("/")[0]
        if name not in self._buckets:
            from pyarrow import fs

            def option(key: str) -> str | None:
                names = (f"{_HADOOP}bucket.{name}.{key}", _HADOOP + key)
                given = (self._own.options[each] for each in names if each in self._own.options)
                return next((expanded(str(each)) for each in given), None)

            with self._asking():
                region = option("endpoint.region") or fs.resolve_s3_region(name)
            files = fs.S3FileSystem(
                access_key=option("access.key"),
                secret_key=option("secret.key"),
                session_token=option("session.token"),
                endpoint_override=option("endpoint"),
                region=region,
            )
            self._buckets[name] = Bucket(files, {})
        return self._buckets[name]

    def for_spark(self, paths: Iterable[str]) -> tuple[list[str], dict[str, str]]:
        """Spark's names for them, and the options that its reader or writer needs."""
        names, options = [], {}
        for path in paths:
            if not path.startswith(S3):
                names.append(f"file:{path}")
                continue
            bucket, name = self.bucket_of(path), path.split("/")[2]
            names.append(f"{bucket.scheme}://{path.removeprefix(S3)}")
            options[f"fs.{bucket.scheme}.impl"] = "org.apache.hadoop.fs.s3a.S3AFileSystem"
            options |= {f"fs.s3a.bucket.{name}.{k}": v for k, v in bucket.options.items()}
        return names, options

    def size(self, path: str) -> int:
        """Or -1, if it is not there."""
        with self.located(path) as (files, name):
            found = files.get_file_info(name)
        return int(found.size) if found.is_file else -1

    def version(self, path: str) -> object:
        """What Bolster stages is never written again, so that its name will do."""
        if path.startswith(S3):
            return self._pinned[path][1] if path in self._pinned else None
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    @contextmanager
    def new_folder(self, written: str) -> Iterator[str]:
        """A place on shared storage that a request names. It holds nothing that could be lost."""
        is_remote = written.startswith(S3)
        place = written.rstrip("/") if is_remote else os.path.realpath(self._root / written)
        steps = set(place.removeprefix(S3).split("/")[1:])
        if not self.is_shared(place) or steps & {"", ".", "..", ".bolster"} or not steps:
            raise Forbidden(
                f"{written} is not on shared storage", "Add its parent to spark.shared."
            )
        with self._lock:
            is_used = any(
                f"{a}/".startswith(f"{b}/") for o in self._new for a, b in ((o, place), (place, o))
            )
            if is_used or self.size(place) >= 0 or self.listing(place):
                raise Conflict(f"{written} is not empty", "Name a new folder.")
            self._new.add(place)
        try:
            yield place
        finally:
            with self._lock:
                self._new.discard(place)

    def listing(self, folder: str) -> list[Any]:
        from pyarrow import fs

        with self.located(folder) as (files, name):
            found = files.get_file_info(fs.FileSelector(name, allow_not_found=True))
        return sorted(found, key=lambda each: each.path)

    def parts(self, folder: str) -> list[str]:
        """The files that Spark has written there, in the order of their rows."""
        names = (each.base_name for each in self.listing(folder))
        found = (name for name in names if name.startswith("part-"))
        return [f"{folder}/{n}" for n in sorted(found, key=lambda n: int(n.split("-")[1]))]

    def footer(self, path: str) -> Any:
        import pyarrow.parquet as pq

        with self.located(path) as (files, name), files.open_input_file(name) as stream:
            return pq.read_metadata(stream)

    def write(self, path: str, fill: Callable[[Any], object]) -> None:
        with self.located(path) as (files, name):
            if not path.startswith(S3):
                files.create_dir(os.path.dirname(name))
            with files.open_output_stream(name, compression=None) as out:
                fill(out)

    def remove(self, folder: str) -> None:
        with suppress(OSError), self.located(folder) as (files, name):
            files.delete_dir(name)
