"""Each shape's share of the coming workload.

Frequencies fade with age, but too slowly to follow a sudden shift. So the queries since the last
look are compared with what the frequencies foretold.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bolster.runtime.monitor import Shape

_WINDOW = 8  # queries, fewer of which tell nothing
_SHIFT = 0.4  # the share of the workload that must be missing, beyond what chance explains
_OVERDUE = 20  # runs that were expected and did not come
# What is left of a shape that has stopped. One that came back before is likely to again.
_GONE, _RESTING = 0.002, 0.25


@dataclass(frozen=True, slots=True)
class Attention:
    count: int  # at the last look
    recent: float = 0  # its share of the queries before that look
    missed: float = 0
    has_returned: bool = False


def looked(shapes: Sequence[Shape], before: Mapping[str, Attention]) -> dict[str, Attention]:
    known = {s.id: before[s.id] for s in shapes if s.id in before and before[s.id].count <= s.count}
    new = {s.id: s.count - (known[s.id].count if s.id in known else 0) for s in shapes}
    if (window := sum(new.values())) < _WINDOW:
        return known
    past = [
        replace(s, frequency=s.frequency * known[s.id].count / s.count)
        for s in shapes
        if s.id in known
    ]
    foretold = shares(past, known)
    absent = sum(share for name, share in foretold.items() if not new[name])
    by_chance = sum(share * math.exp(-share * window) for share in foretold.values())
    after = {}
    for shape in shapes:
        was, expected = known.get(shape.id, Attention(0)), foretold.get(shape.id, 0) * window
        if new[shape.id]:
            recent = new[shape.id] / window if known and shape.count > 1 else 0
            after[shape.id] = Attention(shape.count, recent, 0, was.has_returned or _is_gone(was))
        else:
            has_shifted = absent - by_chance > _SHIFT and expected > 0.5
            after[shape.id] = replace(
                was, recent=0, missed=was.missed + (_OVERDUE if has_shifted else expected)
            )
    return after


def shares(shapes: Sequence[Shape], attention: Mapping[str, Attention]) -> dict[str, float]:
    total = sum(shape.frequency for shape in shapes) or 1
    weights = {}
    for shape in shapes:
        own = attention.get(shape.id, Attention(0))
        weights[shape.id] = max(shape.frequency / total, own.recent)
        if _is_gone(own) and shape.count == own.count:
            weights[shape.id] *= _RESTING if own.has_returned else _GONE
    total = sum(weights.values()) or 1
    return {name: weight / total for name, weight in weights.items()}


def _is_gone(attention: Attention) -> bool:
    return attention.missed >= _OVERDUE
