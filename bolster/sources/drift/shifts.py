"""Comparing an arrival's values with those that came before under the same names."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import median

from bolster.model.profiles import ColumnProfile, Profile, Scale, Shift, Trend
from bolster.sources.drift.likeness import (
    FEW,
    NUMBERS,
    are_akin,
    factor_between,
    is_telling,
    name_likeness,
    overlap,
    partial_factor,
    resemblance,
)
from bolster.sources.raw import loose

_MARGIN = 0.25  # by which another column must fit better
_NULL_JUMP, _ROW_JUMP, _LEVEL_JUMP = 0.3, 4, 1.3  # a share, a ratio and a power of ten


def column_shifts(
    profile: Profile,
    trends: Mapping[str, Trend],
    mapped: Collection[str],
    unwanted: Collection[str],
    doubts: Sequence[Shift],
) -> Iterator[Shift]:
    """At most one for each of the `mapped` columns."""
    for name in mapped:
        if trend := trends.get(loose(name)):
            new = profile.columns[name]
            found = (
                _continued(name, trend, new, doubts)
                or _moved(name, trend.last, profile, trends)
                or _split(name, trend.last, profile, trends, {*mapped, *unwanted})
                or _rescaled(name, trend, new)
                or _lesser(name, trend, new)
            )
            yield from [found] if found else ()


def _continued(
    name: str, trend: Trend, new: ColumnProfile, doubts: Sequence[Shift]
) -> Shift | None:
    """Once a shift is known, a file only needs to be nearer to it than to what came before."""
    for shift in (each for each in doubts if loose(each.column) == loose(name)):
        after = shift.after
        if after and shift.kind == "moved" and new.count:
            if resemblance(after, new) > resemblance(trend.last, new) + 0.1:
                return shift
        elif shift.kind == "rescaled" and not shift.partly and new.scale and trend.scales:
            move = new.scale.quartiles[1] - _scales(trend)[-1].quartiles[1]
            if 0.5 < move / math.log10(shift.factor) < 1.5:
                return shift
    return None


def _scales(trend: Trend) -> Sequence[Scale]:
    """A tiny arrival does not displace those that tell something."""
    return [each for each in trend.scales if each.count >= FEW] or trend.scales


def _moved(
    name: str, old: ColumnProfile, profile: Profile, trends: Mapping[str, Trend]
) -> Shift | None:
    """Its values are under another name, and it has those of another column."""
    new = profile.columns[name]
    own = resemblance(old, new)
    if min(old.count, new.count) < FEW:
        return None
    for other, now in profile.columns.items():
        was = trends.get(loose(other))
        if was and other != name and _have_crossed((name, old, new), (other, was.last, now)):
            return _swap(name, other, new)
    if own > 1 - _MARGIN:
        return None

    def gain(other: str) -> float:
        now, was = profile.columns[other], trends.get(loose(other))
        fit = resemblance(old, now)
        return fit - max(own, resemblance(was.last, now) if was else 0) if fit > 0.6 else 0

    other = max(profile.columns, key=gain)
    taken = max(resemblance(each.last, new) for each in trends.values())
    # The two signs count together: one that is strong makes up for one that is only clear.
    signs = gain(other), taken - own
    if taken < 0.6 or min(signs) < _MARGIN / 2 or sum(signs) < 2 * _MARGIN:
        return None
    return None if _have_grown(name, other, profile, trends) else _swap(name, other, new)


def _have_grown(name: str, other: str, profile: Profile, trends: Mapping[str, Trend]) -> bool:
    """Where columns change places, one falls as another rises. Growth moves them all one way."""
    moves = {
        each: now.scale.quartiles[1] - was.last.scale.quartiles[1]
        for each, now in profile.columns.items()
        if now.scale and (was := trends.get(loose(each))) and was.last.scale
    }
    if name not in moves or other not in moves or abs(moves[name]) < 0.2:
        return False
    return all(each / moves[name] > -0.3 for each in moves.values())


def _swap(name: str, other: str, new: ColumnProfile) -> Shift:
    return Shift(
        "moved", name, f"now has other values, and '{other}' has its own", other, after=new
    )


def _have_crossed(*columns: tuple[str, ColumnProfile, ColumnProfile]) -> bool:
    """Two that look alike, and are told apart by their order or by the words that one repeats."""
    (a, old_a, new_a), (b, old_b, new_b) = columns
    has_turned = (b in old_a.below and a in new_b.below) or (a in old_b.below and b in new_a.below)
    has_turned &= not _has_overtaken(old_a, new_a, old_b, new_b)
    if not (
        has_turned or _has_left(old_a, new_a, old_b, new_b) or _has_left(old_b, new_b, old_a, new_a)
    ):
        return False
    straight = resemblance(old_a, new_a) + resemblance(old_b, new_b)
    crossed = resemblance(old_a, new_b), resemblance(old_b, new_a)
    return min(crossed) > 0.5 and sum(crossed) > straight - 0.3


def _has_overtaken(*columns: ColumnProfile) -> bool:
    """Two that lay wholly apart may change order by growing, and not take each other's size."""
    old_a, new_a, old_b, new_b = (each.scale for each in columns)
    if not (old_a and new_a and old_b and new_b):
        return False
    strays = (
        abs(new.quartiles[1] - old.quartiles[1]) > 0.05 + (old.quartiles[2] - old.quartiles[0]) / 2
        for old, new in ((old_a, new_b), (old_b, new_a))
    )
    return (old_a.most < old_b.least or old_b.most < old_a.least) and any(strays)


def _has_left(
    old: ColumnProfile, new: ColumnProfile, was: ColumnProfile, now: ColumnProfile
) -> bool:
    repeats = old.type == "text" and 3 <= old.distinct <= 0.85 * old.count
    return repeats and overlap(old, now) > 0.25 + max(overlap(old, new), overlap(old, was))


def _split(
    name: str,
    old: ColumnProfile,
    profile: Profile,
    trends: Mapping[str, Trend],
    known: Collection[str],
) -> Shift | None:
    """A column that had no values fills just the rows where this one has lost its own."""
    new, fits = profile.columns[name], {}
    lost = old.filled - new.filled
    for other, now in profile.columns.items() if lost > 0 else ():
        was = trends.get(loose(other))
        slack = 1e-9 if old.filled == 1 else 0.3 * now.filled
        is_new = now.count and other not in known and not (was and was.last.count)
        if is_new and abs(now.filled - lost) <= slack:
            is_alike = now.type == old.type or {now.type, old.type} <= set(NUMBERS)
            is_alike &= now.listed == old.listed
            is_alike &= old.count >= FEW or are_akin(name, old, other, now)
            fits[other] = is_alike * (resemblance(old, now) + name_likeness(name, other))
    best = max(fits, key=fits.__getitem__, default=None)
    if best is None or fits[best] < (0.25 if old.filled == 1 else 0.6):
        return None
    return Shift("split", name, f"is empty in just the rows that have '{best}'", best, after=new)


def _rescaled(name: str, trend: Trend, new: ColumnProfile) -> Shift | None:
    if not (trend.scales and new.scale and new.type in NUMBERS and trend.last.type in NUMBERS):
        return None
    whole = factor_between(_scales(trend), new.scale)
    factor = whole or partial_factor(trend.last, new)
    if factor is None or not is_telling(trend.last, new, factor):
        return None
    detail = f"has numbers about {times(factor)}{'' if whole else ' in some of its rows'}"
    return Shift("rescaled", name, detail, factor=factor, partly=not whole, after=new)


def times(factor: float) -> str:
    return f"{max(factor, 1 / factor):,.0f} times {'larger' if factor > 1 else 'smaller'}"


def _lesser(name: str, trend: Trend, new: ColumnProfile) -> Shift | None:
    old = trend.last
    if old.stored and new.stored and old.stored != new.stored:
        return Shift("stored", name, f"is now stored as {new.stored}, and was {old.stored}")
    if min(old.rows, new.rows) < FEW:
        return None
    chance = 1 / min(old.rows, new.rows) ** 0.5
    if -_excess(new.filled, trend.fills) > max(_NULL_JUMP, 1.5 * chance):
        detail = (
            f"is empty in {1 - new.filled:.0%} of the rows, up from {1 - median(trend.fills):.0%}"
        )
        return Shift("nulls", name, detail)
    if trend.scales and new.scale and new.type in NUMBERS and new.scale.count >= FEW:
        medians = [each.quartiles[1] for each in trend.scales if each.count >= FEW]
        first, middle, third = new.scale.quartiles
        least = _LEVEL_JUMP + 4 * (third - first) / new.scale.count**0.5
        if medians and abs(_excess(middle, medians)) > least and new.distinct < new.count:
            return Shift(
                "level", name, f"has numbers about {times(10 ** (middle - median(medians)))}"
            )
    return None


def row_shift(rows: int, earlier: Sequence[int]) -> Shift | None:
    if not earlier:
        return None
    usual = median(earlier)
    ratios = [max(each, 1) / max(usual, 1) for each in earlier]
    wander = median(max(each, 1 / each) for each in ratios) ** 3
    small, large = sorted((rows, usual))
    if large < 2 * FEW or large < max(small, 1) * _ROW_JUMP * wander:
        return None
    return Shift("rows", "", f"has {rows:,} row{'s' * (rows != 1)}, where {usual:,.0f} are usual")


def _excess(value: float, earlier: Sequence[float]) -> float:
    """How far it lies from their median, less their own scatter. One outlier moves neither."""
    middle = median(earlier)
    beyond = abs(value - middle) - 3 * median(abs(each - middle) for each in earlier)
    return max(beyond, 0) * (1 if value > middle else -1)
