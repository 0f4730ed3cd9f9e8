"""One row for each target: a dot for each query, the result, and the limit."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.targets import TARGETS

_QUERY = {"marker": "o", "color": "#8a97a5", "markersize": 3.5, "alpha": 0.6, "linestyle": ""}
_MET = {"marker": "D", "color": "#1769aa", "markersize": 6, "linestyle": ""}
_MISSED = {"marker": "X", "color": "#d1490b", "markersize": 8, "linestyle": ""}
_LIMIT = {"marker": "|", "color": "black", "markersize": 14, "markeredgewidth": 2, "linestyle": ""}


def plot(results: dict[str, dict], path: Path) -> None:
    outcomes = ((target, target.outcome(results)) for target in TARGETS)
    rows = [(target, found) for target, found in outcomes if found and found.ratios]
    figure = Figure(figsize=(10, 1.4 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, (target, found) in enumerate(rows):
        power = -1 if target.faster else 1
        axes.plot(list(found.ratios.values()), [place] * len(found.ratios), **_QUERY)
        axes.plot(target.limit**power, place, **_LIMIT)
        axes.plot(found.value**power, place, **(_MET if found.is_met else _MISSED))
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Bolster's time over the other's; left is faster")
    axes.set_yticks(range(len(rows)), [target.title.replace("`", "") for target, _ in rows])
    axes.set_ylim(len(rows) + 0.5 - bool(rows), -0.5)
    axes.grid(color="#e6e9ec")
    axes.axvline(1, color="#8a97a5", linewidth=0.8, zorder=1.8)
    axes.spines[["top", "right"]].set_visible(False)
    styles = {"one query": _QUERY, "met": _MET, "missed": _MISSED, "target": _LIMIT}
    handles = [Line2D([], [], label=label, **style) for label, style in styles.items()]
    figure.legend(handles=handles, loc="outside upper right", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
