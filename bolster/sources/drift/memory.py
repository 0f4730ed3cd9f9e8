"""Taking arrivals into a feed's memory, which stays bounded."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from bolster.model.profiles import (
    Arrival,
    ColumnProfile,
    Memory,
    Profile,
    Seen,
    Shape,
    Shift,
    Trend,
)
from bolster.model.wrapper import Wrapper
from bolster.sources.cache import lasting_digest
from bolster.sources.drift.feeds import Feed, column_set, reading_of
from bolster.sources.drift.likeness import FEW
from bolster.sources.drift.shifts import column_shifts, row_shift
from bolster.sources.raw import loose

# In the place of a shape: a file that was there from the start and is yet to be read, one that came
# later, and one with no rows to read.
FIRST, LATER, NOTHING = "first", "later", "none"
_RECENT, _ARRIVALS, _OLD_SHAPES, _UNJUDGED = 5, 50, 32, 64
_TOGETHER = 60  # seconds, within which files count as one arrival
_GAPS = 4  # that show a rhythm


@dataclass(frozen=True, slots=True)
class Item:
    """One version of a file, all pages of a reply, or one look at a table."""

    name: str
    stamp: str
    size: int
    time: float


def take_in(
    memory: Memory, feed: Feed, items: list[Item], read: Mapping[str, Profile | None]
) -> None:
    """`items` are all that the feed has now, oldest first. `read` has the profiles of some."""
    for shift in memory.doubts:
        if not misled(memory, feed, shift):
            rebase(memory, shift)
    is_start, before = not memory.arrivals, memory.files
    memory.files = {item.name: before[item.name] for item in items if item.name in before}
    unjudged = dict.fromkeys(name for name in memory.unjudged if name in memory.files)
    for item in items:
        old, profile = before.get(item.name), read.get(item.name)
        content = lasting_digest(profile)[:8] if profile and profile.columns else ""
        if old and old.stamp == item.stamp:
            if item.name in unjudged and item.name in read and (content or not profile):
                del unjudged[item.name]
                if profile:
                    _judge(memory, feed, item.name, profile, memory.latest, is_start)
            if item.name in read and old.shape in (FIRST, LATER):
                shape = _shape(memory, feed, profile, item.time, old.shape == FIRST)
                memory.files[item.name] = replace(old, shape=shape, content=content)
                for name, column in profile.columns.items() if profile else ():
                    memory.trends.setdefault(loose(name), _followed(None, column))
        elif old and _is_only_touched(old, item, content, profile):
            memory.files[item.name] = replace(old, stamp=item.stamp)
        else:
            shape = FIRST if is_start else LATER
            if item.name in read:
                shape = _shape(memory, feed, profile, item.time, is_start or not memory.shapes)
            if profile and profile.columns:
                _judge(memory, feed, item.name, profile, shape, is_start)
            is_told = content and profile and (profile.rows is None or profile.rows >= FEW)
            if feed.keeps_old_data and not (is_start or is_told):
                unjudged[item.name] = None
            memory.files[item.name] = Seen(item.stamp, item.size, shape, content)
            memory.arrivals.append(Arrival(item.name, item.time, profile.rows if profile else None))
            memory.latest = shape if profile else memory.latest
    memory.unjudged = list(unjudged)[0 if memory.doubts else -_UNJUDGED :]
    _trim(memory)


def _is_only_touched(old: Seen, item: Item, content: str, profile: Profile | None) -> bool:
    """As when a folder is copied. What was never profiled can only be told by its size."""
    if old.size != item.size or old.shape == NOTHING:
        return False
    is_alike = profile is None or old.shape in (FIRST, _shape_name(profile))
    return is_alike and (content == old.content or not (content and old.content))


def _shape_name(profile: Profile) -> str:
    return lasting_digest(sorted(map(loose, profile.names)))[:8]


def _shape(memory: Memory, feed: Feed, profile: Profile | None, time: float, known: bool) -> str:
    if profile is None:
        return NOTHING
    name = _shape_name(profile)
    readers = () if known else tuple(map(column_set, feed.wrappers))
    shape = memory.shapes.setdefault(name, Shape(profile.names, time, memory.latest, readers))
    if known:
        memory.shapes[name] = replace(shape, readers=(), since=min(shape.since, time))
    return name


def _judge(
    memory: Memory, feed: Feed, file: str, profile: Profile, shape: str, is_start: bool
) -> None:
    """Values that would mislead stay out of the trends, so that later ones are doubted too."""
    doubts = memory.doubts
    waiting = (replace(each, files=_without(each.files, file)) for each in memory.shifts)
    memory.shifts = [each for each in waiting if each.misleads and each.files]
    reader = feed.reader(file, profile.names)
    mapped = [] if is_start else [n for n in profile.columns if reading_of(reader, n)]
    is_former = reader.claims(file)  # one of the files that a fix left with the old version
    trends = memory.trends | memory.former if is_former else memory.trends
    found = list(column_shifts(profile, trends, mapped, memory.unwanted, doubts))
    if shape != memory.latest:  # another schema has its own counts
        memory.rows = []
        found = [each for each in found if each.kind != "level"]
    if profile.rows is not None:
        found += filter(None, [None if is_start else row_shift(profile.rows, memory.rows)])
        memory.rows = [*memory.rows, profile.rows][-_RECENT:]
    doubted: set[str] = set()
    for shift in found:
        is_heeded = shift.misleads and reader.declaration.on_shift == "fail"
        if shift.misleads and not is_heeded:
            shift = Shift("level", shift.column, shift.detail)
        doubted.update((shift.column, shift.other) if is_heeded else ())
        _note(memory, replace(shift, readings=(reading_of(reader, shift.column) or "",)), file)
    for name, column in () if is_former else profile.columns.items():
        is_new = loose(name) not in memory.trends
        if name not in doubted:
            memory.trends[loose(name)] = _followed(memory.trends.get(loose(name)), column)
        elif is_new:  # only its path is of use, for the fix
            memory.trends[loose(name)] = Trend(ColumnProfile(column.path, listed=column.listed))


def _without(files: tuple[str, ...], file: str) -> tuple[str, ...]:
    return tuple(each for each in files if each != file)


def _note(memory: Memory, shift: Shift, file: str) -> None:
    """One change is one shift, however many files have it."""

    def essence(each: Shift) -> object:
        return each.kind, each.column, each.other, each.factor, each.readings

    same = next((each for each in memory.shifts if essence(each) == essence(shift)), None)
    memory.shifts = [each for each in memory.shifts if each is not same]
    memory.shifts.append(replace(shift, files=(*(same.files if same else ()), file)))


def _followed(trend: Trend | None, column: ColumnProfile) -> Trend:
    if trend is None:
        trend = Trend(column)
    scales = (*trend.scales, *filter(None, [column.scale]))
    last = column if column.count or not trend.last.count else trend.last
    return Trend(last, (*trend.fills, column.filled)[-_RECENT:], scales[-_RECENT:])


def rebase(memory: Memory, shift: Shift) -> None:
    """The shifted values are the ones to expect from now on."""
    if shift.kind == "moved" and all(each.column != shift.other for each in memory.shifts):
        memory.trends.pop(loose(shift.other), None)
    if shift.after:
        if old := memory.trends.get(loose(shift.column)):
            memory.former.setdefault(loose(shift.column), old)
        memory.trends[loose(shift.column)] = _followed(None, shift.after)
    memory.shifts = [replace(each, after=None) if each is shift else each for each in memory.shifts]


def misled(memory: Memory, feed: Feed, shift: Shift) -> dict[Wrapper, list[str]]:
    """The files of a shift, by each wrapper that still reads them as if nothing had happened."""
    found: dict[Wrapper, list[str]] = {}
    for file in shift.files:
        if (seen := memory.files.get(file)) and seen.shape in memory.shapes:
            found.setdefault(feed.reader(file, memory.shapes[seen.shape].names), []).append(file)
    return {
        wrapper: files
        for wrapper, files in found.items()
        if (reading_of(wrapper, shift.column) or "") in shift.readings
        and not (shift.misleads and wrapper.declaration.on_shift == "accept")
    }


def last_columns(memory: Memory) -> list[tuple[str, Trend]]:
    shape = memory.shapes.get(memory.latest)
    names = shape.names if shape else ()
    return [(name, memory.trends[loose(name)]) for name in names if loose(name) in memory.trends]


def _trim(memory: Memory) -> None:
    present = (
        replace(s, files=tuple(f for f in s.files if f in memory.files)) for s in memory.shifts
    )
    memory.shifts = [each for each in present if each.files]
    memory.arrivals = sorted(memory.arrivals, key=lambda each: each.time)[-_ARRIVALS:]
    in_use = {memory.latest, *(each.shape for each in memory.files.values())}
    # The settled ones, which say what is no news, are kept longest.
    old = sorted(memory.shapes.keys() - in_use, key=lambda name: _worth(memory.shapes[name]))
    for name in old[:-_OLD_SHAPES]:
        del memory.shapes[name]
    names: Collection[str] = {loose(n) for each in memory.shapes.values() for n in each.names}
    memory.trends = {name: each for name, each in memory.trends.items() if name in names}


def _worth(shape: Shape) -> tuple[bool, float]:
    return not shape.readers, shape.since


@dataclass(frozen=True, slots=True)
class Rhythm:
    every: float  # seconds
    due: float  # the time after which the next arrival is late
    declared: bool


def rhythm(memory: Memory, feed: Feed) -> Rhythm | None:
    if not memory.arrivals:
        return None
    last = memory.arrivals[-1].time
    if declared := [
        w.declaration.arrives_every for w in feed.wrappers if w.declaration.arrives_every
    ]:
        return Rhythm(min(declared), last + 1.1 * min(declared), True)
    gaps = [b.time - a.time for a, b in pairwise(memory.arrivals) if b.time - a.time > _TOGETHER]
    if len(gaps) < _GAPS:
        return None
    # A weekend or a night that has been seen before is no delay. One long outage is no habit.
    usual, long = median(gaps), sorted(gaps)[-1 if len(gaps) < 12 else -2]
    return Rhythm(usual, last + max(2 * usual, 1.25 * long), False)
