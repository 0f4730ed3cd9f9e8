"""What the monitor adds to the quickest queries. It is timed by itself, being less than noise."""

import statistics
import subprocess
import time
from dataclasses import replace
from random import Random

from benchmarks.model import Data, Query
from benchmarks.processes import BOLSTER
from benchmarks.systems.ours import copy_of
from benchmarks.tuning.choosing import opened
from benchmarks.tuning.figures import Figure
from bolster.results.answer import Question
from bolster.results.formats import format_named
from bolster.runtime.monitor import Monitor

_LOOK_UPS, _COMMANDS = 500, 5


def figures(data: Data, look_up: Query) -> list[Figure]:
    random, observations = Random(0), []
    with copy_of(data.project) as copy:
        workspace = opened(replace(data, project=copy))
        workspace.hooks.listeners[:] = [observations.append]
        for _ in range(_LOOK_UPS):
            question = Question(look_up(random).sparql)
            workspace.answer(question, lambda form: format_named("json", form)).body.close()

        def logging(some: list) -> float:
            """From a new monitor to the journal on disk, for each query."""
            start = time.perf_counter()
            monitor = Monitor(workspace.state.path, workspace.settings.tuning)
            for each in some:
                monitor.observe(replace(each))
            monitor.flush()
            return (time.perf_counter() - start) / len(some)

        steady = statistics.median(logging(observations) for _ in range(5))
        once = statistics.median(logging(observations[:1]) for _ in range(5))
        command = [*BOLSTER, "query", "--project", copy, "--format", "json", question.text]
        runs = [_run(command) for _ in range(_COMMANDS)]
    whole, importing = (statistics.median(each) for each in zip(*runs, strict=True))
    seconds = statistics.median(each.seconds for each in observations)
    return [
        Figure(
            f"The monitor's share of a {seconds * 1000:.1f} ms look-up",
            steady / seconds,
            "{:.2%}",
            most=0.02,
        ),
        Figure(
            "The monitor's share of a one-shot command, with its import",
            (once + importing) / whole,
            "{:.2%}",
            most=0.02,
        ),
    ]


def _run(command: list) -> tuple[float, float]:
    """The seconds of the whole command, and of importing the monitor, whose imports are shared."""
    start = time.perf_counter()
    done = subprocess.run(
        [command[0], "-X", "importtime", *command[1:]], capture_output=True, text=True, check=True
    )
    seconds = time.perf_counter() - start
    (line,) = (each for each in done.stderr.splitlines() if each.endswith("runtime.monitor"))
    return seconds, int(line.split()[2]) / 1e6
