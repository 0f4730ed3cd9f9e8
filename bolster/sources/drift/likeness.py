"""How alike two columns are, and which new column is a vanished one under another name."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from bolster.model.fields import segments
from bolster.model.names import abbreviates, folded, words
from bolster.model.profiles import SKETCH, ColumnProfile, Scale, Trend

FEW = 10  # values, below which chance explains nearly anything
NUMBERS = ("integer", "decimal")
_ENOUGH = 0.5  # a score, to call it a rename
_ALIKE = 0.7  # a likeness of values that is enough, whatever the name and the place
_UNKNOWN = 0.55  # the likeness of values that were never seen
_VARIED = 8  # different numbers
_FACTORS = (100, 1000, 10**6, 10**9, 60, 3600, 86400)
_EPOCH = 8.5  # the power of ten above which a narrow range of numbers is taken for times


def overlap(one: ColumnProfile, other: ColumnProfile) -> float:
    """An estimate of the share of their distinct values that both have."""
    ends = [each.hashes[-1] for each in (one, other) if len(each.hashes) == SKETCH]
    a, b = ({h for h in each.hashes if h <= min(ends, default=math.inf)} for each in (one, other))
    return 2 * len(a & b) / (len(a) + len(b)) if a and b else 0


def resemblance(old: ColumnProfile, new: ColumnProfile) -> float:
    """From 0 to 1, by their values alone."""
    if "empty" in (old.type, new.type):
        return 0.7 if old.type == new.type else _UNKNOWN * (1 - abs(old.filled - new.filled) / 2)
    patterns = sum(min(share, new.patterns.get(p, 0)) for p, share in old.patterns.items())
    counted = max(sum(old.patterns.values()), sum(new.patterns.values()), 0.01)
    variety = [math.log(each.distinct + 1) / math.log(each.count + 1) for each in (old, new)]
    signs = [
        0.5 + 0.5 * patterns / counted,
        min(old.length, new.length) / max(old.length, new.length),
        1 - abs(variety[0] - variety[1]),
        1 - 0.7 * abs(old.filled - new.filled),
        1 - 0.7 * abs(old.negative - new.negative),
    ]
    if old.type in NUMBERS and new.type in NUMBERS:
        signs.append(1 if old.type == new.type else 0.7)
        if old.scale and new.scale:
            signs.append(_closeness(old.scale, new.scale))
    elif old.type != new.type:
        signs.append(0.1)
    # Values that repeat within an arrival are expected in the next too.
    repeats = 1 - old.distinct / old.count
    weight = 0.15 + 0.35 * repeats
    return (1 - weight) * math.prod(signs) ** 0.7 + weight * overlap(old, new)


def _closeness(old: Scale, new: Scale) -> float:
    apart = sum(abs(a - b) for a, b in zip(old.quartiles, new.quartiles, strict=True)) / 3
    return math.exp(-apart / (0.25 + _spread(old, new)))


def _spread(*scales: Scale) -> float:
    return max(each.quartiles[2] - each.quartiles[0] for each in scales)


def factor_between(earlier: Sequence[Scale], new: Scale) -> float | None:
    """The change of unit that would explain the new numbers, if chance would not."""
    old = earlier[-1]
    moves = [b - a for a, b in zip(old.quartiles, new.quartiles, strict=True)]
    move, count = sum(moves) / 3, min(old.count, new.count)
    medians = [each.quartiles[1] for each in earlier]
    wander = max(medians) - min(medians)
    if _is_epoch(old) and _is_epoch(new) and round(move) % 3 == 0 and abs(move - round(move)) < 0.2:
        return 10.0 ** round(move) if round(move) else None
    if count < FEW or wander > abs(move) / 3 or _has_only_slid(old, new, move):
        return None
    chance = 0.05 + wander + 4 * _spread(old, new) / math.sqrt(count)
    places = new.grain - old.grain
    # The same digits, with the point elsewhere.
    is_near = abs(move - places) < min(chance + 0.2, abs(places) / 2)
    if places and is_near and (abs(places) > 1 or count >= 20):
        return 10.0**places
    ends = (new.least - old.least, new.most - old.most)
    if not places and any(each * move < move**2 / 2 for each in ends):  # grown, or filtered
        return None
    options = (each**sign for each in _FACTORS for sign in (1.0, -1.0))
    factor: float = min(options, key=lambda each: abs(math.log10(each) - move))
    power = math.log10(factor)
    fits = all(abs(each - power) <= chance for each in moves) and abs(power) > 1.5 * chance
    # Counts of all sizes, as they grow, pass through every small factor.
    is_vague = not places and abs(power) < min(3, 2 * _spread(old, new))
    return factor if fits and not is_vague else None


def _ends_kept(old: Scale, new: Scale, power: float = 0) -> tuple[bool, bool]:
    return abs(new.least - old.least - power) < 0.05, abs(new.most - old.most - power) < 0.05


def _has_only_slid(old: Scale, new: Scale, move: float) -> bool:
    """A new unit stretches the gaps and moves the ends. Later ids, or a new order, do not."""
    if all(_ends_kept(old, new)):
        return True
    if old.width is None or new.width is None:
        return False
    return abs(new.width - old.width) < abs(move) / 2


def is_telling(old: ColumnProfile, new: ColumnProfile, factor: float) -> bool:
    """Among few different numbers, such as small counts, a small factor fits by chance."""
    assert old.scale and new.scale
    power, variety = math.log10(factor), min(old.distinct, new.distinct)
    has_same_digits = abs(power) >= 2 and new.scale.grain - old.scale.grain == power
    is_exact = variety >= 3 and all(_ends_kept(old.scale, new.scale, power))
    return abs(power) >= 3 or variety >= _VARIED or has_same_digits or is_exact


def partial_factor(old: ColumnProfile, new: ColumnProfile) -> float | None:
    """As `factor_between`, where only some of the rows have the new unit."""
    if old.scale and new.scale and _is_epoch(old.scale) and new.scale.least > _EPOCH:
        for move in (new.scale.most - old.scale.most, new.scale.least - old.scale.least):
            if round(move) and round(move) % 3 == 0 and abs(move - round(move)) < 0.2:
                return 10.0 ** round(move)
    if not (old.scale and old.tail and new.tail and overlap(old, new) > 0.5):
        return None
    # Rows that were only put in another order bring nothing from beyond the old ends.
    is_beyond = not old.scale.least <= new.tail.quartiles[1] <= old.scale.most
    factor = factor_between([old.tail], new.tail) if new.rows >= old.rows and is_beyond else None
    return factor if factor and abs(math.log10(factor)) >= 2 else None


def _is_epoch(scale: Scale) -> bool:
    is_narrow = scale.least > _EPOCH and scale.most - scale.least < 0.2
    return is_narrow and (scale.least + 0.2) % 3 < 0.6  # the years from 1990 to 2049


def name_likeness(old: str, new: str) -> float:
    def flat(one: str, other: str) -> float:
        a, b = words(one), words(other)
        if folded(one) == folded(other):
            return 1
        if abbreviates(a, b):
            return 0.9
        shared = sum(any(abbreviates((word,), (each,)) for each in b) for word in a)
        letters = SequenceMatcher(None, folded(one), folded(other)).ratio()
        return 0.85 * max(2 * shared / (len(a) + len(b) or 1), 2 * letters - 1)

    return max(flat(old, new), 0.95 * flat(segments(old)[-1], segments(new)[-1]))


def are_akin(old: str, was: ColumnProfile, new: str, now: ColumnProfile) -> bool:
    """By their names or by shared values, which tell something even in very few rows."""
    return name_likeness(old, new) >= 0.5 or overlap(was, now) >= 0.5


@dataclass(frozen=True, slots=True)
class Rename:
    old: str
    new: str
    score: float
    sure: bool
    factor: float | None = None


def renames(
    options: Mapping[str, Iterable[str]],
    before: Sequence[str],
    after: Sequence[str],
    trends: Mapping[str, Trend | None],
) -> list[Rename]:
    """`options` has each vanished column's possible new names. The likeliest pairs go first."""
    pairs = [
        _scored(old, new, _place_likeness(old, new, before, after), trends[old], trends[new])
        for old, names in options.items()
        for new in names
    ]
    pairs.sort(key=lambda each: -each.score)
    chosen: list[Rename] = []
    for pair in (each for each in pairs if each.score >= _ENOUGH):
        if not any(pair.old == each.old or pair.new == each.new for each in chosen):
            rivals = (
                p for p in pairs if p is not pair and (p.old == pair.old or p.new == pair.new)
            )
            is_clear = all(each.score < pair.score - 0.1 for each in rivals)
            chosen.append(
                Rename(pair.old, pair.new, pair.score, pair.sure and is_clear, pair.factor)
            )
    return chosen


def _scored(old: str, new: str, place: float, was: Trend | None, now: Trend | None) -> Rename:
    name, values, factor, sure = name_likeness(old, new), _UNKNOWN, None, False
    if was and now:
        a, b = was.last, now.last
        values = resemblance(a, b)
        if was.scales and b.scale and a.type in NUMBERS and b.type in NUMBERS:
            factor = factor_between(was.scales, b.scale)
            # Among so many factors, one fits nearly any two columns.
            if factor and (name >= 0.4 or factor in (1000, 0.001)):
                values = max(values, 0.65)
        if name >= 0.85 and (a.type == b.type or {a.type, b.type} <= set(NUMBERS)):
            values = max(values, 0.45)  # the rows may be of other things than before
        is_same = a.distinct >= 10 and overlap(a, b) > 0.9 and values > 0.9
        sure = a.type == b.type and not factor and (is_same or (name >= 0.95 and values > 0.6))
    # With no values to go by, the name must carry it.
    weights = (0.6, 0.3, 0.15) if was and now else (0.4, 0.4, 0.15)
    score = sum(w * sign for w, sign in zip(weights, (values, name, place), strict=True))
    if was and now and values >= _ALIKE and min(was.last.count, now.last.count) >= FEW:
        score = max(score, _ENOUGH + (values - _ALIKE) / 10)
    return Rename(old, new, score, sure, factor)


def _place_likeness(old: str, new: str, before: Sequence[str], after: Sequence[str]) -> float:
    """By how far each stands from the nearest column that has stayed, on either side."""
    if old not in before:
        return 0
    kept = set(before) & set(after)

    def anchor(name: str, names: Sequence[str]) -> tuple[str | None, int]:
        ahead = names[names.index(name) + 1 :]
        return next(((each, i) for i, each in enumerate(ahead) if each in kept), (None, len(ahead)))

    sides = (anchor(old, before[::step]) == anchor(new, after[::step]) for step in (1, -1))
    return (0, 0.7, 1)[sum(sides)]
