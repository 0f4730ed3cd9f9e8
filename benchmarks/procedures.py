"""The experiments that need more than running queries in turns."""

import functools
import json
import os
import platform
import sys
import time
from collections.abc import Callable
from itertools import count
from random import Random

from benchmarks import answers, systems
from benchmarks.data import chain, npd, tpch
from benchmarks.measure import Timings, compare_under_load
from benchmarks.model import Case, Data, System, Unavailable, fixed
from benchmarks.processes import BOLSTER, output, peak_megabytes
from benchmarks.run import Run
from benchmarks.systems import ontop, postgresql

_MEMORY_LIMIT = "4GB"
# Sampling NPD's empty tables for its 762 wrappers would take longer than the experiment.
_NO_CHECKS = "[evolution]\ninterval = 86400\n"
_LAG_RATIO = """SELECT TargetApp, coalesce(waitTime / watchTime, bufferingRatio)
    FROM read_json('{data}/vod/*.json', union_by_name = true)
    JOIN '{data}/apps.csv' ON MonitorId = VoDmonitorId"""


class Work(System):
    """Something that has to succeed, and has no rows to compare."""

    def __init__(
        self, name: str, work: Callable[[Case, float], object], like: System | None = None
    ):
        super().__init__(name, like.version if like else "")
        self.ask = work
        if like:
            self.is_peer, self.warm_up = like.is_peer, like.warm_up
            self.settle, self.recover = like.settle, like.recover


def _bolster_in(started: list[System]):
    if found := next((each for each in started if each.name == "bolster"), None):
        return found
    raise Unavailable("This experiment needs Bolster's server.")


def look_ups(run: Run) -> Timings:
    started = run.start_all(run.data())
    server = _bolster_in(started)
    started.append(Work("empty", lambda _, timeout: server.request("GET", "/health", timeout)))
    options = run.experiment.rounds, run.experiment.timeout
    return {
        name: compare_under_load(started, query, int(name.partition("-")[0]), *options)
        for name, query in run.queries().items()
    }


def million_rows(run: Run) -> Timings:
    """Then asks Bolster for three times as many, to see whether its memory follows."""
    started = run.start_all(run.data())
    server = _bolster_in(started)
    timings = run.compare(started, run.queries())
    if before := peak_megabytes(server.process.pid):
        server.ask(tpch.many_rows(int(3e6 * run.scale))(Random()), 600)
        server.figures["memory_growth"] = peak_megabytes(server.process.pid) / before
    return timings


def large(run: Run) -> Timings:
    """The same questions at the scale and at a tenth of it, under one memory limit."""
    names, timings = list(run.queries()), {}
    for scale, suffix in ((run.scale / 10, "-tenth"), (run.scale, "")):
        data, queries = tpch.data(run.folder, scale), tpch.queries(scale)
        settings = f'[engine]\nmemory_limit = "{_MEMORY_LIMIT}"\n'
        with systems.sql(data, memory_limit=_MEMORY_LIMIT) as sql:
            make = functools.partial(systems.bolster, data, settings=settings)
            started = run.start("bolster", functools.partial(make, name=f"bolster{suffix}"))
            held = {name: fixed(**vars(queries[name](Random(0)))) for name in names}
            for name, row in run.compare([*started, sql], held).items():
                if (check := row.pop("sql")).status != "ok":
                    for timing in row.values():
                        timing.end("failed", f"the SQL that checks it failed: {check.note}")
                timings.setdefault(name, {}).update(row | {f"sql{suffix}": check})
    return timings


def unrelated(run: Run) -> Timings:
    """Two servers, of which one has a thousand more wrappers; and then one more for each."""
    few = chain.data(run.folder, run.scale, 1)
    many = chain.data(run.folder, run.scale, 1, max(int(1000 * run.scale), 1))
    projects = {"bolster": many, "bolster-alone": few}
    servers = [
        server
        for name, data in projects.items()
        for server in run.start(name, functools.partial(systems.bolster, data, name=name))
    ]
    timings = run.compare(servers + run.start("sql", lambda: systems.sql(few)), run.queries())

    def registering(server, data: Data) -> Work:
        names = (f"new{number}" for number in count())

        def register(_: Case, timeout: float) -> None:
            text = chain.small_wrapper(data.project, name := next(names))
            server.api("PUT", f"/api/wrappers/{name}", timeout, text.encode())

        return Work(server.name, register)

    works = [registering(server, projects[server.name]) for server in servers]
    return timings | run.compare(works, {"register": fixed("")})


def rewriting(run: Run) -> Timings:
    """From SPARQL text that is new each time to SQL, over HTTP."""
    queries, timeout = run.queries(), run.experiment.timeout
    database = run.stack.enter_context(postgresql.empty())
    data, works = npd.data(run.folder, database), []
    if "bolster" in run.experiment.systems:
        started = run.start("bolster", lambda: systems.bolster(data, settings=_NO_CHECKS))
        works += map(_rewriting_stages, started)
    if (name := "ontop-postgresql") in run.experiment.systems:
        found = run.start(name, lambda: ontop.on_server(database, npd.files_for_ontop(), timeout))
        works += [Work(name, functools.partial(each.post, "/rewrite"), each) for each in found]
    return run.compare(works, queries)


def _rewriting_stages(server) -> Work:
    """Bolster fetches a database's rows before it has all its SQL, so its own clock must tell."""

    def counted(reply: bytes, _: float) -> float:
        stages = json.loads(reply)["analysis"]["stages"]
        start = time.perf_counter()
        server.request("GET", "/health", 60)
        empty = time.perf_counter() - start
        return empty + sum(s["seconds"] for s in stages if s["name"] not in ("prepare", "execute"))

    work = Work("bolster", functools.partial(server.post, "/api/explain?analyze=true"), server)
    work.counted, work.warm_up = counted, lambda _: None
    return work


def start_up(run: Run) -> Timings:
    """Whole processes, in the project that `bolster init --example` makes."""
    output(*BOLSTER, "init", "--example", "--project", run.folder)
    # Both get compiled modules, as after an installation, whatever this shell's settings.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    environment["PYTHONPYCACHEPREFIX"] = str(run.folder / ".compiled")
    process = functools.partial(output, cwd=run.folder, env=environment)
    imports = [sys.executable, "-c", "import duckdb, pyarrow, pyoxigraph"]
    ours = Work("bolster", lambda *_: process(*BOLSTER, "query", "lag-ratio"))
    ours.rows = answers.from_table
    python = Work("python", lambda *_: process(*imports))
    python.version = platform.python_version()
    run.started += [ours, python]
    sql = run.start("sql", lambda: systems.sql(Data("example", run.folder)))
    check = _LAG_RATIO.format(data=run.folder / "wrappers/data")
    return run.compare([ours, python, *sql], {"lag-ratio": fixed("", check)})
