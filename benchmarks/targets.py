"""Each target, as a ratio of times from one run."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean, median

_ONTOP = ("ontop-duckdb", "ontop-postgresql")
_GTFS = ("gtfs-madrid", "gtfs-generated")


@dataclass(frozen=True)
class Outcome:
    ratios: dict[str, float]  # by query
    value: float | None
    is_met: bool
    is_bound: bool = False  # a peer timed out, so the true value is better
    note: str = ""


@dataclass(frozen=True)
class Target:
    """Bolster's time over the others', or with `faster` theirs over Bolster's."""

    title: str
    experiments: tuple[str, ...]
    others: tuple[str, ...]
    limit: float
    faster: bool = False
    worst: bool = False  # of the queries, in place of their geometric mean
    combine: Callable[[list[float]], float] = min  # the others' times
    queries: tuple[str, ...] = ()  # all, if none
    beside: tuple[str, str] | None = None  # two more systems, whose ratio goes in the note

    def outcome(self, results: dict[str, dict]) -> Outcome | None:
        if not all(name in results for name in self.experiments):
            return None
        rows = {
            f"{name} {query}" if len(self.experiments) > 1 else query: row
            for name in self.experiments
            for query, row in results[name]["timings"].items()
            if "bolster" in row and query in (self.queries or [query])
        }
        failed = [query for query, row in rows.items() if row["bolster"]["status"] != "ok"]
        theirs = {query: self._theirs(row) for query, row in rows.items() if query not in failed}
        ratios = {q: median(rows[q]["bolster"]["seconds"]) / t[0] for q, t in theirs.items() if t}
        notes = [f"Bolster has no time for {', '.join(failed)}"] if failed else []
        if not ratios:
            return Outcome({}, None, False, note=notes[0]) if failed else None
        if len(ratios) < len(rows):
            notes.append(f"over {len(ratios)} of {len(rows)} queries")
        counted = [max(ratios, key=ratios.get)] if self.worst else list(ratios)
        notes += counted if self.worst and len(ratios) > 1 else []
        value = geometric_mean(ratios[query] for query in counted)
        if self.beside:
            pairs = ([median(rows[q][name]["seconds"]) for name in self.beside] for q in counted)
            notes.append(f"`{self.beside[0]}`: {geometric_mean(a / b for a, b in pairs):.1f}")
        is_met = not failed and value <= (1 / self.limit if self.faster else self.limit)
        is_bound = any(theirs[query][1] for query in counted)
        return Outcome(
            ratios, value**-1 if self.faster else value, is_met, is_bound, "; ".join(notes)
        )

    def _theirs(self, row: dict) -> tuple[float, bool] | None:
        """Their time, and whether it is only a lower bound."""
        timed = [row[name] for name in self.others if name in row and row[name]["seconds"]]
        if not timed or (self.combine is sum and len(timed) < len(self.others)):
            return None
        seconds = self.combine([median(each["seconds"]) for each in timed])
        cut = [each["seconds"][0] for each in timed if each["status"] == "timeout"]
        # Time-outs alone would leave Bolster's own answer unchecked.
        is_unchecked = len(cut) == len(timed) and not row["bolster"]["is_confirmed"]
        return None if is_unchecked else (seconds, seconds in cut)


@dataclass(frozen=True)
class Figure:
    """A figure of Bolster's process that may be at most `limit`."""

    title: str
    experiment: str
    name: str
    limit: float
    faster = False

    def outcome(self, results: dict[str, dict]) -> Outcome | None:
        value = (
            results.get(self.experiment, {}).get("systems", {}).get("bolster", {}).get(self.name)
        )
        return Outcome({}, value, value <= self.limit) if value else None


def _against_sql(title: str, experiment: str, mean: float, worst: float | None = None):
    yield Target(f"{title}, against SQL", (experiment,), ("sql",), mean)
    if worst:
        yield Target(f"{title}, worst query", (experiment,), ("sql",), worst, worst=True)


def _against_ontop(title: str, *experiments: str):
    yield Target(f"{title}, against the better Ontop", experiments, _ONTOP, 2, faster=True)


def _worst_against_ontop(title: str, *experiments: str):
    title += ", worst query against Ontop on DuckDB"
    yield Target(title, experiments, ("ontop-duckdb",), 1.2, worst=True)


def _on_the_same_files(title: str, experiment: str):
    title += ", worst query against Ontop on the same Parquet"
    yield Target(title, (experiment,), ("ontop-parquet",), 1.2, worst=True)


TARGETS = (
    *_against_sql("TPC-H", "tpch", 1.2, 2),
    *_against_sql("TPC-H in three versions", "tpch-versions", 1.2, 2),
    *_against_sql("TPC-H with repeated keys", "tpch-repeats", 1.5),
    *_against_ontop("GTFS", *_GTFS),
    *_against_ontop("TPC-H and GTFS", "tpch", *_GTFS),
    *_worst_against_ontop("TPC-H", "tpch"),
    *_on_the_same_files("TPC-H", "tpch"),
    *_worst_against_ontop("GTFS", *_GTFS),
    Target("TPC-H at scale 0.1, against Oxigraph", ("tpch-oxigraph",), ("oxigraph",), 20, True),
    *_against_sql("Unseen queries", "unseen", 1.2, 2),
    *_against_ontop("Unseen queries", "unseen"),
    *_worst_against_ontop("Unseen queries", "unseen"),
    *_on_the_same_files("Unseen queries", "unseen"),
    *(
        Target(
            f"A look-up from {name.replace('-', ' ')}, against SQL plus an empty request",
            ("lookup",),
            ("sql", "empty"),
            2,
            combine=sum,
            queries=(name,),
        )
        for name in ("1-client", "8-clients")
    ),
    Target("A million rows, against the better Ontop", ("million",), _ONTOP, 3, faster=True),
    Figure("Peak memory for three million rows, against one", "million", "memory_growth", 1.2),
    *_against_sql("Five concepts with 25 wrappers each", "wrappers", 2),
    Target(
        "A query among 1,000 unrelated wrappers, against none",
        ("unrelated",),
        ("bolster-alone",),
        1.2,
        queries=("total", "listing", "one"),
    ),
    Target(
        "Registering among 1,000 wrappers, against five",
        ("unrelated",),
        ("bolster-alone",),
        1.5,
        queries=("register",),
    ),
    Target("NPD rewriting, worst query against Ontop", ("npd",), _ONTOP, 1, worst=True),
    Target("`bolster query`, against importing its libraries", ("startup",), ("python",), 2),
    Target(
        "TPC-H at scale 10, against scale 1",
        ("tpch-large",),
        ("bolster-tenth",),
        12,
        beside=("sql", "sql-tenth"),
    ),
    Figure("TPC-H at scale 10, the process's peak MiB", "tpch-large", "peak_megabytes", 4096),
)
