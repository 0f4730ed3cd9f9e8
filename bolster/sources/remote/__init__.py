"""APIs, and files over HTTP(S) and S3: each becomes local files, staged like any others."""

from pathlib import Path

from bolster.errors import SourceError
from bolster.model.wrapper import Wrapper
from bolster.sources.files import FileVersion
from bolster.sources.prepared import Progress


class Downloads:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder, self._progress = folder, progress

    def files(self, wrapper: Wrapper) -> tuple[FileVersion, ...]:
        raise SourceError("read.url is not supported yet", "Download the file, and give its path.")

    def discard(self, name: str) -> None:
        """Forgets what was fetched for a wrapper."""
