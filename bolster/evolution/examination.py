"""All that has changed in one feed, each change once and with its fix."""

from collections.abc import Iterator
from dataclasses import replace

from bolster.evolution import findings
from bolster.evolution.repairs import Found, Repairs
from bolster.evolution.values import datatype_of
from bolster.model.changes import Change
from bolster.model.datatypes import primitive
from bolster.model.profiles import Memory, Shift
from bolster.model.release import Release
from bolster.model.wrapper import Wrapper
from bolster.sources.drift.differences import Difference, differences
from bolster.sources.drift.feeds import Feed, closest, columns_of
from bolster.sources.drift.memory import misled
from bolster.sources.pinning import Pin
from bolster.sources.prepare import Sources
from bolster.sources.problems import Problem
from bolster.sources.raw import loose
from bolster.vocabulary import DATE, DATE_TIME, INTEGER

_MOST_FIXES = 8  # schemas that are mended in one check, oldest first; each fix costs a trial


class Examination:
    def __init__(
        self,
        sources: Sources,
        release: Release,
        feed: Feed,
        memory: Memory,
        pin: Pin,
        problems: Found,
    ) -> None:
        self._feed, self._memory, self._pin, self._problems = feed, memory, pin, problems
        self._repairs = Repairs(sources, release, feed, memory, pin, problems)
        self._shifts = [
            (shift, wrapper, files)
            for shift in memory.shifts
            for wrapper, files in misled(memory, feed, shift).items()
        ]
        self._differences = list(filter(self._is_real, differences(memory, feed)))

    def changes(self) -> list[Change]:
        return [*self._of_columns(), *self._of_shifts(), *self._of_problems()]

    def _is_real(self, found: Difference) -> bool:
        """A version with another path may be the one that reads the file."""
        rivals = tuple(
            wrapper
            for wrapper, files in self._pin.items()
            if wrapper.source == self._feed.source
            and wrapper not in self._feed.wrappers
            and not isinstance(files, Problem)
            and any(each.name == found.files[0] for each in files)
        )
        return closest((*rivals, found.wrapper), found.after) is found.wrapper

    def _of_columns(self) -> Iterator[Change]:
        for i, found in enumerate(self._differences):
            together = [
                each
                for each in self._shifts
                if each[0].misleads
                and each[1] is found.wrapper
                and set(each[2]) == set(found.files)
            ]
            self._shifts = [each for each in self._shifts if each not in together]
            shifts, fix = [each[0] for each in together], None
            if i < _MOST_FIXES:
                fix = self._repairs.fix(found.wrapper, found.files, found, shifts)
            # A file that fits no version fails every query on the source.
            unmatched = {
                wrapper.name: None
                for wrapper, each in self._problems
                if each.category == "unmatched"
                and each.attributes is None
                and each.file == found.files[0]
            }
            for each in findings.of_difference(found, fix):
                yield replace(each, attributes=unmatched) if unmatched and each.breaking else each
            yield from (findings.of_shift(*each, fix) for each in together)

    def _of_shifts(self) -> Iterator[Change]:
        together: dict[tuple[Wrapper, tuple[str, ...]], list[Shift]] = {}
        bad = {
            loose(each.column or "") for _, each in self._problems if each.category == "bad_value"
        }
        for shift, wrapper, files in self._shifts:
            if shift.misleads:
                together.setdefault((wrapper, tuple(files)), []).append(shift)
            elif not (shift.column and loose(shift.column) in bad):
                yield findings.of_shift(shift, wrapper, files, None)
        for (wrapper, own), shifts in together.items():
            fix = self._repairs.fix(wrapper, own, None, shifts)
            yield from (findings.of_shift(each, wrapper, own, fix) for each in shifts)

    def _of_problems(self) -> Iterator[Change]:
        groups: dict[tuple[Wrapper, str, str | None], list[Problem]] = {}
        for wrapper, problem in self._problems:
            if not self._is_explained(wrapper, problem):
                groups.setdefault((wrapper, problem.category, problem.column), []).append(problem)
        fixes = {}
        for (wrapper, category, column), problems in groups.items():
            fix, is_value = None, category == "bad_value" and column
            if is_value and problems[0].examples:
                files = tuple(dict.fromkeys(each.file or "" for each in problems))
                if (wrapper, files) not in fixes:
                    fixes[wrapper, files] = self._repairs.fix(wrapper, files)
                fix = fixes[wrapper, files]
                fix = fix if fix and f"'{column}'" in fix.summary else None
            is_retyped = bool(is_value) and self._is_retyped(wrapper, str(column), problems)
            yield findings.of_problems(wrapper, problems, is_retyped, fix)

    def _is_explained(self, wrapper: Wrapper, problem: Problem) -> bool:
        """By a change that has been reported, of which it is only a symptom."""
        name = loose(columns_of(wrapper).get(problem.column or "", ""))
        for found in self._differences:
            if problem.file in found.files or not self._feed.keeps_old_data:
                if problem.category == "unmatched" and not problem.examples and found.breaking:
                    return True
                if name and name in map(loose, found.breaking):
                    return True
        return any(
            shift.misleads
            and (name == loose(shift.column) or problem.category == "missing_key")
            and (problem.file in shift.files or not self._feed.keeps_old_data)
            and misled(self._memory, self._feed, shift)
            for shift in self._memory.shifts
        )

    def _is_retyped(self, wrapper: Wrapper, column: str, problems: list[Problem]) -> bool:
        """Whether the column as a whole is of another type, and not just some of its values."""
        datatype = primitive(datatype_of(wrapper, column) or "")
        trend = self._memory.trends.get(loose(columns_of(wrapper).get(column, column)))
        if any(each[:1] in ("[", "{") for each in problems[-1].examples[:1]):
            return True
        if trend is None or not trend.last.count:
            return False
        if trend.last.type == "decimal" and datatype == INTEGER:
            return problems[-1].count > min(trend.last.count / 2, 1)
        if datatype in (DATE, DATE_TIME) and trend.last.type == "date":  # only spelled anew
            return False
        return problems[-1].count > trend.last.count / 2
