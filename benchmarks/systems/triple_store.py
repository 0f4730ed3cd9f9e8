"""Oxigraph's own server, on the materialized graph."""

import math
import time
from pathlib import Path

from benchmarks import cache
from benchmarks.model import Data
from benchmarks.processes import BOLSTER, output, program
from benchmarks.systems.ours import copy_of
from benchmarks.systems.server import Endpoint


def oxigraph(data: Data, timeout: float = 10) -> Endpoint:
    tool = program("oxigraph")

    def load(folder: Path) -> float:
        graph, store = folder / "graph.nt", folder / "store"
        with copy_of(data.project) as project:
            output(*BOLSTER, "export", "--project", project, "-o", graph)
        start = time.perf_counter()
        output(tool, "load", "--location", store, "--file", graph, "--lenient")
        output(tool, "optimize", "--location", store)
        seconds = time.perf_counter() - start
        graph.unlink()
        return seconds

    version = output(tool, "--version").split()[-1]
    declared = [file.read_text() for file in sorted(data.project.glob("[ow]*/*.*"))]
    name = f"oxigraph-{data.name}-{cache.digest(version, declared)}"
    folder, figures = cache.database(name, load)
    command = [tool, "serve-read-only", "--location", folder / "store"]
    command += ["--timeout-s", math.ceil(timeout)]
    system = Endpoint("oxigraph", version, lambda port: [*command, "--bind", f"127.0.0.1:{port}"])
    system.path, system.is_peer = "/query", True
    system.figures |= figures
    return system
