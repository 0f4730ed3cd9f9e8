"""Events that are held aside: no version reads them, or one of their values is bad.

They stay in the log like any other. To be held is a finding of one release, so that a release
which reads them needs nothing else to replay them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bolster.model.wrapper import Wrapper
from bolster.sources.cache import lasting_digest
from bolster.sources.problems import MOST_NAMED, Problem, counted

UNREAD = "\0"  # starts the `file` of a problem with events that no version reads
_FEW, _SHARE = 3, 0.01  # of the events since the first of them, up to which they are strays
_EXAMPLES = 40
_SEE = "`bolster check` shows its alert, which may have a fix. Dismiss that to go on without."


def reason_of(problem: Problem) -> str:
    return lasting_digest(problem.category, problem.column, problem.file)[:12]


def is_dismissed(problem: Problem, dismissed: Mapping[str, int]) -> bool:
    """Its events all lie on one side of the offset at which their reason was dismissed."""
    return problem.first is not None and problem.first < dismissed.get(reason_of(problem), 0)


def decided(wrapper: Wrapper, problem: Problem, dismissed: Mapping[str, int]) -> Problem:
    """With `agreed` saying whether to go on without."""
    agreed = is_dismissed(problem, dismissed) or problem.skipped_by(wrapper)
    return replace(problem, agreed=agreed)


def merged(problems: Iterable[Problem]) -> list[Problem]:
    """One for each reason and decision, in the order of their first events."""
    found: dict[object, Problem] = {}
    for each in sorted(problems, key=lambda each: each.first or 0):
        key = (reason_of(each), each.attributes, each.agreed) if each.first is not None else each
        if (earlier := found.get(key)) and each.first is not None:
            examples = tuple(dict.fromkeys((*earlier.examples, *each.examples)))[:_EXAMPLES]
            count, offsets = earlier.count + each.count, earlier.offsets + each.offsets
            each = replace(earlier, count=count, examples=examples, offsets=offsets[:MOST_NAMED])
        found[key] = each
    return list(found.values())


def is_unread(problem: Problem) -> bool:
    """Whether no version reads its events, or else something is wrong with their values."""
    return (problem.file or "").startswith(UNREAD)


def cause_of(problem: Problem) -> str:
    if problem.first is None:
        return problem.cause
    joint = " " if is_unread(problem) else ": "
    return f"event {problem.first}{joint}{problem.cause}{counted(problem.count, 'event')}"


def worded(problem: Problem) -> Problem:
    """For a query."""
    if problem.first is None:
        return problem
    return replace(problem, cause=cause_of(problem), remedy=f"{problem.remedy} {_SEE}")


def is_hopeless(problem: Problem) -> bool:
    """No wrapper could ever read it."""
    return problem.file == UNREAD


def are_strays(count: int, since: int) -> bool:
    """Whether so many of the latest events are accidents, and no change in their source."""
    return count <= min(_FEW + _SHARE * since, since / 2)
