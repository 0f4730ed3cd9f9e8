"""Raw results, and the Markdown that is made from them."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from benchmarks.targets import TARGETS

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parent.parent / "docs/performance.md"
Results = dict[str, dict]  # by experiment

_PATH = re.compile(r"(?<![\w:/.<])/(?:[\w.@+-]+/)+")
_COLD = ("tpch", "tpch-oxigraph", "tpch-large", "gtfs-madrid", "gtfs-generated")


def save(folder: Path, name: str, result: dict) -> None:
    """One file for each experiment, so that a later run replaces only its own."""
    for row in result["timings"].values():
        for timing in row.values():
            timing["note"] = _PATH.sub("", timing["note"])  # errors may name this machine's folders
    rounded = json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.4g}"))
    text = re.sub(
        r"\[[-\d.e,\s]+]", lambda m: re.sub(r"\s", "", m[0]), json.dumps(rounded, indent=1)
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(text + "\n")


def load(folder: Path, names: Iterable[str]) -> Results:
    files = {name: folder / f"{name}.json" for name in names}
    return {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}


def _table(header: list[str], rows: Iterable[list[str]], align: str = "") -> str:
    rule = ["---" if side == "<" else "--:" for side in (align or "<").ljust(len(header), ">")]
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "|".join(rule) + "|", *lines[1:]])


def _number(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def targets(results: Results, missing: bool = True) -> str:
    """With `missing`, a target that has no result keeps its row."""
    rows = []
    for target in TARGETS:
        sign, unit = ("≥", " times as fast") if target.faster else ("≤", "")
        goal = f"{sign} {target.limit:,g}{unit}"
        if found := target.outcome(results):
            value = f"{sign} " * found.is_bound + _number(found.value) if found.value else ""
            rows.append(
                [target.title, value, goal, "yes" if found.is_met else "**no**", found.note]
            )
        elif missing:
            rows.append([target.title, "", goal, "", "not measured"])
    return _table(["Measure", "Result", "Target", "Met", "Note"], rows, "<><<<")


def cold(results: Results) -> str:
    rows = []
    for result in (results[name] for name in _COLD if name in results):
        for system, figures in result["systems"].items():
            firsts = [row[system]["first"] for row in result["timings"].values() if system in row]
            if "start_seconds" in figures and system != "bolster-tenth" and firsts:
                everything = sum(firsts) if all(firsts) else None
                found = figures.get("load_seconds"), figures["start_seconds"], firsts[0], everything
                found += (figures.get("check_seconds"),)
                cells = [_number(each) if each else "" for each in found]
                rows.append([_heading(result), system, *cells])
    header = ["Data", "System", "Load, s", "Start, s", "First query, s", "All first runs, s"]
    return _table([*header, "Rest of first check, s"], rows, "<<")


def _heading(result: dict) -> str:
    return result["title"] + (f", scale {result['scale']:g}" if result["scale"] != 1 else "")


def set_up(results: Results) -> str:
    machines = dict.fromkeys(
        "{cores} cores of {processor}, {memory_gib} GiB, {system}; Python {python}, "
        "DuckDB {duckdb}, Bolster {bolster}.".format(**result["machine"])
        for result in results.values()
    )
    peers = dict.fromkeys(
        f"`{name}`: {system['version']}."
        for result in results.values()
        for name, system in result["systems"].items()
        if name.startswith(("ontop", "oxigraph"))
    )
    absent = dict.fromkeys(
        f"`{name}` was left out of `{experiment}`: {reason}."
        for experiment, result in results.items()
        for name, reason in result["unavailable"].items()
    )
    return "\n".join(f"- {line}" for line in (*machines, *peers, *absent))


def _cell(timing: dict | None) -> str:
    if timing is None:
        return ""
    if not timing["seconds"]:
        return timing["status"]
    return "> " * (timing["status"] == "timeout") + _number(median(timing["seconds"]) * 1000)


def details(result: dict) -> str:
    """Each query's median, and why a system has none."""
    timings = result["timings"]
    systems = list(dict.fromkeys(system for row in timings.values() for system in row))
    rows = ([query, *(_cell(row.get(each)) for each in systems)] for query, row in timings.items())
    faults = [
        f"- {query}, {system}: `{' '.join(timing['note'].replace('`', ' ').split())[:240]}`"
        for query, row in timings.items()
        for system, timing in row.items()
        if timing["note"]
    ]
    table = _table(["Query", *(f"{system}, ms" for system in systems)], rows)
    return "\n\n".join(filter(None, [f"## {_heading(result)}", table, "\n".join(faults)]))


def write(results: Results, folder: Path, page: Path | None = None) -> None:
    """Writes the folder's README.md and the plot; and fills the marked parts of `page`."""
    from benchmarks.plot import plot

    parts = {"targets": targets(results), "cold": cold(results), "set-up": set_up(results)}
    sections = ["# Results", *parts.values(), *map(details, results.values())]
    (folder / "README.md").write_text("\n\n".join(sections) + "\n")
    plot(results, page.with_suffix(".png") if page else folder / "performance.png")
    if page:
        text = page.read_text()
        for name, part in parts.items():
            before, start, rest = text.partition(f"<!-- {name} -->\n")
            text = before + start + part + "\n" + rest[rest.index("<!-- end -->") :]
        page.write_text(text)
