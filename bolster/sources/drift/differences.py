"""How the sets of columns that a feed has now differ from what its wrappers expect."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bolster.model.fields import name_of, segments
from bolster.model.profiles import Memory, Shape
from bolster.model.wrapper import Wrapper
from bolster.sources.drift.feeds import Feed, Paths, closest, column_set, columns_of, lacking
from bolster.sources.drift.likeness import FEW, NUMBERS, Rename, are_akin, renames
from bolster.sources.drift.memory import misled
from bolster.sources.problems import Problem
from bolster.sources.raw import loose

_WAYS_ON = (
    "Run `bolster check` to see its alert. Then take its fix with `bolster alerts accept ID`, or, "
    "if the data is right as it is, run `bolster alerts dismiss ID`."
)
_STEADY = 5  # records in a row that have a key, before its absence is news


@dataclass(frozen=True)
class Difference:
    """Of the files that have one set of columns. Names are as profiles have them."""

    wrapper: Wrapper  # the version that they descend from
    files: tuple[str, ...]
    before: tuple[str, ...]
    after: tuple[str, ...]
    renamed: tuple[Rename, ...]
    removed: tuple[str, ...]
    added: tuple[str, ...]
    breaking: frozenset[str]  # of the renamed and removed, those whose loss fails queries


def differences(memory: Memory, feed: Feed) -> Iterator[Difference]:
    groups: dict[tuple[str, tuple[Wrapper, ...]], list[str]] = {}
    for file, seen in memory.files.items():
        if seen.shape in memory.shapes:
            groups.setdefault((seen.shape, feed.candidates(file) or feed.wrappers), []).append(file)
    for (name, wrappers), files in sorted(
        groups.items(), key=lambda g: memory.shapes[g[0][0]].since
    ):
        found = _Comparison(memory, feed, memory.shapes[name], wrappers).difference(tuple(files))
        if found.renamed or found.removed or found.added:
            yield found


class _Comparison:
    def __init__(
        self, memory: Memory, feed: Feed, shape: Shape, wrappers: tuple[Wrapper, ...]
    ) -> None:
        self._memory, self._feed, self._shape = memory, feed, shape
        self._settled = [each for each in memory.shapes.values() if self._is_settled(each)]
        self._is_news = shape not in self._settled
        known = Paths((*memory.unwanted, *(n for each in self._settled for n in each.names)))
        read = Paths(_leaves_read(feed.wrappers))
        self._unknown = [n for n in shape.names if not (known.has(n) or read.covers(n))]
        self._wrapper = self._ancestor(wrappers)

    def _is_settled(self, shape: Shape) -> bool:
        reader = closest(self._feed.wrappers, shape.names)
        fits = all(map(reader.is_optional, lacking(reader, shape.names)))
        return not shape.readers or (fits and column_set(reader) not in shape.readers)

    def _ancestor(self, wrappers: tuple[Wrapper, ...]) -> Wrapper:
        """A file that happens to fit an old version may still be the last one, changed."""
        nearest = closest(wrappers, self._shape.names)
        previous = self._memory.shapes.get(self._shape.previous)
        if not (previous and self._unknown):
            return nearest
        last = closest(wrappers, previous.names)
        fits = all(map(nearest.is_optional, lacking(nearest, self._shape.names)))
        is_fuller = set(map(loose, last.columns)) > set(map(loose, nearest.required_columns))
        return last if is_fuller or not fits else nearest

    def difference(self, files: tuple[str, ...]) -> Difference:
        wrapper, after = self._wrapper, self._shape.names
        names, absent = columns_of(wrapper), lacking(wrapper, after)
        required = {names[c] for c in absent if not wrapper.is_optional(c)}
        own = [
            each
            for each in self._settled
            if each is not self._shape
            and all(map(wrapper.is_optional, lacking(wrapper, each.names)))
        ]
        before = max(own, key=lambda each: each.since).names if own else tuple(names.values())
        here, earlier = Paths(after), [Paths(each.names) for each in own]
        usual = [
            name
            for name in (before if own and self._is_news else ())
            if not here.may_hold(name) and all(each.has(name) for each in earlier)
        ]
        spelled = {loose(name): name for name in (*before, *names.values())}
        before = tuple(spelled[loose(name)] for name in before)
        usual = [spelled[loose(name)] for name in usual if not self._is_rare(name)]
        optional = [names[c] for c in absent if self._unknown and wrapper.is_optional(c)]
        gone = list(
            dict.fromkeys((*(n for n in names.values() if n in required), *optional, *usual))
        )
        renamed = self._renames(gone, required, before)
        taken = Paths((*(each.new for each in renamed), *(s.other for s in self._memory.shifts)))
        added = tuple(name for name in self._unknown if not taken.covers(name))
        old = Paths(each.old for each in renamed)
        removed = tuple(n for n in gone if not old.covers(n) and (n in required or n in usual))
        # An optional column that was always there may be any new one of its type.
        hidden = (n for n in optional if old.covers(n) or (n in usual and self._has_like(n, added)))
        breaking = frozenset((*required, *hidden))
        return Difference(wrapper, files, before, after, tuple(renamed), removed, added, breaking)

    def _is_rare(self, name: str) -> bool:
        """A key that few records have may be missing by chance."""
        trend = self._memory.trends.get(loose(name))
        is_keyed = self._wrapper.format in ("json", "jsonl", "xml")
        if not (is_keyed and trend):
            return False
        return min(trend.fills, default=0) < 0.9 or trend.last.rows * len(trend.fills) < _STEADY

    def _is_chance(self, old: str, new: str) -> bool:
        """Rare keys come and go, and a few values of one look like those of any other."""
        was, now = (self._memory.trends.get(loose(each)) for each in (old, new))
        if not (was and now and self._is_rare(old)):
            return False
        is_few = min(was.last.count, now.last.count) < FEW
        return is_few and not are_akin(old, was.last, new, now.last)

    def _has_like(self, name: str, others: tuple[str, ...]) -> bool:
        trends = (self._memory.trends.get(loose(each)) for each in (name, *others))
        own, *rest = (
            "integer" if t and t.last.type in NUMBERS else t and t.last.type for t in trends
        )
        return own in rest

    def _renames(
        self, gone: list[str], required: set[str], before: tuple[str, ...]
    ) -> list[Rename]:
        memory, after = self._memory, self._shape.names
        read = Paths(_leaves_read([self._wrapper]))
        moved = {each.column for each in memory.shifts if each.kind == "moved"}
        shapes = [Paths(each.names) for each in memory.shapes.values()]
        parents = {n: [f for f in before if f != n and Paths([n]).covers(f)] for n in gone}
        options = {}
        for name in dict.fromkeys(f for each, fields in parents.items() for f in fields or [each]):
            # A column that stood beside it is not its new name.
            beside = [each for each in shapes if each.has(name)]
            is_needed = Paths(required).covers(name)
            likely = (each for each in self._unknown if not self._is_chance(name, each))
            options[name] = [
                each
                for each in (after if is_needed else likely)
                if each in moved
                or not (read.covers(each) or any(s.has(each) for s in beside))
                or (Paths([name]).covers(each) and each != name)
            ]
        trends = {name: memory.trends.get(loose(name)) for name in (*options, *after)}
        after_as_before = {loose(name): name for name in after}
        aligned = [after_as_before.get(loose(name), name) for name in before]
        found = renames(options, aligned, after, trends)
        whole = [
            each for n, fields in parents.items() if fields and (each := _parent_rename(n, found))
        ]
        carried = {(old, e.new + old.removeprefix(e.old)) for e in whole for old in parents[e.old]}
        return [*whole, *(e for e in found if e.old in gone and (e.old, e.new) not in carried)]


def _parent_rename(name: str, found: list[Rename]) -> Rename | None:
    """An object or a list is where its fields have gone."""
    depth = len(segments(name))
    fields = [each for each in found if Paths([name]).covers(each.old)]
    targets = {segments(e.new)[: depth - len(segments(e.old))] for e in fields}
    if len(targets) != 1 or not min(targets):
        return None
    return Rename(name, name_of(min(targets)), fields[0].score, all(each.sure for each in fields))


def _leaves_read(wrappers: Iterable[Wrapper]) -> Iterator[str]:
    """A list is read whole only if none of its elements' fields is named."""
    for wrapper in wrappers:
        names = list(columns_of(wrapper).values())
        above = {segments(name)[:i] for name in names for i in range(1, len(segments(name)))}
        yield from (name for name in names if segments(name) not in above)


def attributes_using(wrapper: Wrapper, name: str) -> tuple[str, ...] | None:
    """Those that rest on a profile's column. None for all, if it decides which rows count."""
    columns = {c for c, each in columns_of(wrapper).items() if Paths([name]).covers(each)}
    entries = {entry for entry, inputs in wrapper.inputs.items() if columns.intersection(inputs)}

    def uses(mentioned: tuple[str, ...]) -> bool:
        return bool(columns.intersection(mentioned) or entries & wrapper.entries_behind(mentioned))

    found = [a for a, formula in wrapper.attributes.items() if uses(formula.columns)]
    decides = (wrapper.where and uses(wrapper.where.columns)) or set(found) & set(wrapper.dedupe)
    return None if decides else tuple(each.name for each in found)


def suspicions(memory: Memory, feed: Feed) -> Iterator[tuple[Wrapper, Problem]]:
    """What would be read without an error, and give a wrong answer."""
    for shift in (each for each in memory.shifts if each.misleads):
        for wrapper, files in misled(memory, feed, shift).items():
            cause = f"in {files[0]}, the column '{shift.column}' {shift.detail}"
            remedy = f"{_WAYS_ON} If it often varies so, set `on_shift: accept` in {wrapper.file}."
            attributes = attributes_using(wrapper, shift.column)
            yield wrapper, Problem("suspect", cause, remedy, attributes)
    if not any(w.is_optional(column) for w in feed.wrappers for column in columns_of(w)):
        return
    for found in differences(memory, feed):
        wrapper, new = found.wrapper, {each.old: each.new for each in found.renamed}
        for column, name in columns_of(wrapper).items():
            if name in found.breaking and wrapper.is_optional(column):
                other = new.get(name) or "' or '".join(found.added[:3])
                cause = f"{found.files[0]} has no column '{column}', which may be '{other}' now"
                yield wrapper, Problem("suspect", cause, _WAYS_ON, attributes_using(wrapper, name))
