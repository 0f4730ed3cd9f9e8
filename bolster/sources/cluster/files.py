"""A file that Spark reads where it lies."""

import io
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from bolster.sources.files import FileVersion

if TYPE_CHECKING:
    from bolster.engines import spark


@dataclass(frozen=True, slots=True)
class ClusterFile(FileVersion):
    """On S3, its path is its URL, and its stamp comes from its ETag."""

    cluster: "spark.Engine" = field(kw_only=True, repr=False, compare=False)
    # One for all files of a pinned source: the size of each that DuckDB has been handed.
    handed: dict[str, int] = field(kw_only=True, repr=False, compare=False)

    def open(self) -> IO[bytes]:
        if not is_remote(self):
            return open(self.path, "rb")
        with self.cluster.storage.located(self.path) as (files, name):
            return io.BufferedReader(files.open_input_file(name), 2**17)


@dataclass(frozen=True, slots=True, repr=False)
class Brought(FileVersion):
    """One of those as DuckDB reads it. Its repr is that one's, and so is its key in caches."""

    origin: ClusterFile = field(kw_only=True)

    def __repr__(self) -> str:
        return repr(self.origin)


def is_remote(file: FileVersion) -> bool:
    return file.path.startswith("s3://")


def on_cluster(files: object) -> "spark.Engine | None":
    """The engine that reads these pinned files, if it is Spark. A source's files go together."""
    first = files[0] if isinstance(files, tuple | list) and files else None
    return first.cluster if isinstance(first, ClusterFile) else None
