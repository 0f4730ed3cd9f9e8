"""`bolster serve`."""

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from benchmarks.model import Data, Failed, Query
from benchmarks.processes import BOLSTER
from benchmarks.systems.server import Endpoint


class Bolster(Endpoint):
    def __init__(self, data: Data, tuning: bool, name: str) -> None:
        self.token = secrets.token_hex(16)
        command = [*BOLSTER, "serve", "--project", data.project, "--host", "127.0.0.1"]
        command += [] if tuning else ["--no-tuning"]
        environment = os.environ | {"BOLSTER_TOKEN": self.token}
        super().__init__(
            name, version("bolster"), lambda port: [*command, "--port", port], env=environment
        )
        self._authorization = {"Authorization": f"Bearer {self.token}"}
        self.headers |= self._authorization

    def is_ready(self) -> bool:
        # It listens before it has read the project, and answers after.
        try:
            return super().is_ready() and bool(self.request("GET", "/health", 600))
        except Failed:
            return False

    def warm_up(self, queries: dict[str, Query]) -> None:
        """Finishes the first check of its sources, which it would else spread over the run."""
        start = time.perf_counter()
        self.api("POST", "/api/check", 600)
        self.figures.setdefault("check_seconds", time.perf_counter() - start)
        self.settles(30)

    def api(self, method: str, path: str, timeout: float, body: bytes | None = None) -> bytes:
        return self.request(method, path, timeout, body, self._authorization)


def bolster(data: Data, tuning: bool = False, settings: str = "", name: str = "bolster") -> Bolster:
    """`settings` is the text of bolster.toml."""
    if settings:
        (data.project / "bolster.toml").write_text(settings)
    return Bolster(data, tuning, name)


@contextmanager
def copy_of(project: Path) -> Iterator[Path]:
    """For work that would otherwise warm the project. It is a sibling, so relative paths hold."""
    with tempfile.TemporaryDirectory(dir=project.parent) as folder:
        state = shutil.ignore_patterns(".bolster")
        yield Path(shutil.copytree(project, folder, ignore=state, dirs_exist_ok=True))
