"""The experiments. targets.py says what is made of their times."""

from pathlib import Path

from benchmarks import procedures
from benchmarks.data import chain, gtfs, npd, tpch
from benchmarks.run import Experiment

_SQL = ("bolster", "sql")
_ONTOP = ("ontop-duckdb", "ontop-postgresql")
_ON_PARQUET = (*_SQL, *_ONTOP, "ontop-parquet")
_UNSEEN = Path(__file__).parent / "workloads/unseen"


def _tpch(title: str, systems=_SQL, variant: str = "plain", **more) -> Experiment:
    more.setdefault("queries", lambda run: tpch.queries(run.scale, variant))
    return Experiment(title, systems, lambda run: tpch.data(run.folder, run.scale, variant), **more)


def _gtfs(title: str, which: str) -> Experiment:
    return Experiment(
        title,
        ("bolster", *_ONTOP, "oxigraph"),
        data=lambda run: gtfs.data(run.folder, which),
        queries=lambda _: gtfs.queries(which),
        timeout=5,
    )


EXPERIMENTS = {
    "tpch": _tpch("TPC-H", _ON_PARQUET, rounds=5, timeout=6),
    "tpch-versions": _tpch("TPC-H in three schema versions", variant="versions"),
    "tpch-repeats": _tpch("TPC-H with 0.1% of keys repeated", variant="repeated"),
    "tpch-oxigraph": _tpch("TPC-H beside Oxigraph", (*_SQL, "oxigraph"), scale=0.1, timeout=3),
    "tpch-large": _tpch("TPC-H under a 4 GB limit", procedure=procedures.large, scale=10, rounds=1),
    "unseen": _tpch(
        "Queries written after tuning",
        _ON_PARQUET,
        queries=lambda _: tpch.from_folder(_UNSEEN),
        timeout=6,
    ),
    "gtfs-madrid": _gtfs("GTFS, the Madrid feed", "madrid"),
    "gtfs-generated": _gtfs("GTFS, generated at scale 5", "generated"),
    "lookup": _tpch(
        "Look-ups",
        queries=lambda run: dict.fromkeys(("1-client", "8-clients"), tpch.look_up(run.scale)),
        procedure=procedures.look_ups,
    ),
    "million": _tpch(
        "A million rows",
        _SQL + _ONTOP,
        queries=lambda run: {"million": tpch.many_rows(int(1e6 * run.scale))},
        procedure=procedures.million_rows,
        timeout=30,
    ),
    "wrappers": Experiment(
        "Five concepts with 25 wrappers each",
        _SQL,
        data=lambda run: chain.data(run.folder, run.scale, 25),
        queries=lambda run: chain.queries(run.scale),
        rounds=7,
    ),
    "unrelated": Experiment(
        "A thousand unrelated wrappers",
        _SQL,
        queries=lambda run: chain.queries(run.scale),
        procedure=procedures.unrelated,
        rounds=9,
    ),
    "npd": Experiment(
        "Rewriting the NPD queries",
        ("bolster", "ontop-postgresql"),
        queries=lambda _: npd.queries(),
        procedure=procedures.rewriting,
        timeout=20,
    ),
    "startup": Experiment("A whole process", (), procedure=procedures.start_up, rounds=9),
}
