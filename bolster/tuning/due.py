"""Whether anything has changed that a new cycle could answer."""

from collections.abc import Collection, Mapping, Sequence

from bolster.runtime.monitor import Shape
from bolster.tuning.forecast import COLDEST
from bolster.tuning.knowledge import Knowledge, Measured

_MOVED = 0.15  # of the workload, from some shapes to others
_SURPRISE = 2  # a route whose queries take this many times as long as its trial is tried again
_MISSES = 2


def is_due(
    knowledge: Knowledge,
    basis: str,
    shapes: Sequence[Shape],
    shares: Mapping[str, float],
    kept: Collection[str],
) -> bool:
    if not shapes and not kept:
        return False
    last = knowledge.outcome
    if last is None or last.basis != basis or last.kept.keys() != set(kept):
        return True
    if not shares.keys() <= last.shapes.keys():
        return True
    moved = sum(max(was.share - shares.get(name, 0), 0) for name, was in last.shapes.items())
    return moved > _MOVED or any(
        (was := last.shapes[shape.id]).route
        and (
            misses(shape) >= was.misses + _MISSES
            or any(
                s.route == was.route for s in surprises(shape, knowledge.times.get(shape.id, ()))
            )
        )
        for shape in shapes
    )


def misses(shape: Shape) -> int:
    return shape.timings[()].runs if () in shape.timings else 0


def surprises(shape: Shape, times: Sequence[Measured]) -> list[Measured]:
    """Trials that the queries since have belied."""
    untuned = min((each.seconds for each in times if not each.route), default=float("inf"))
    return [
        each
        for each in times
        if each.route
        and (timing := shape.timings.get(each.route))
        and timing.typical
        and timing.runs > 2 * each.runs + 2  # ever more seldom, if load is all that it is
        and timing.seconds > min(_SURPRISE * each.seconds, untuned) + COLDEST
    ]
