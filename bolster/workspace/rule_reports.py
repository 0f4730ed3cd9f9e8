"""What users see of rules: their status, their matches, and a trial over history."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from bolster.durations import SECOND
from bolster.errors import InvalidInput, NotFound, did_you_mean
from bolster.model.patterns import Recognition
from bolster.model.release import Release
from bolster.model.rules import Rule
from bolster.streams.progress import BEGINNING, Late, as_date_time
from bolster.workspace.folder import as_read_back
from bolster.workspace.local import Workspace
from bolster.workspace.rules import Rules

if TYPE_CHECKING:
    from bolster.streams.runs import Run

LIMIT, MAX_LIMIT = 100, 100_000  # matches in one reply
_PATIENCE = 2.0  # seconds for which a reply waits for the matches of events that were just sent


def _rule(release: Release, name: str) -> Rule:
    known: Mapping[str, Rule] = release.declared.get("rules", {})
    if name not in known:
        listed = f"Those in rules/ are: {', '.join(known) or 'none'}."
        raise NotFound(f"There is no rule '{name[:200]}'", did_you_mean(name, known, listed))
    return known[name]


def job_status(
    rules: Rules,
    run: "Run",
    ends: Mapping[str, int],
    size: Callable[[Any], int] = lambda table: table.nbytes,
) -> dict[str, Any]:
    from bolster.streams import arrivals

    progress, failure = run.progress, run.unplanned or run.error
    lag = run.lag(ends)
    if failure:
        status, error = "failing", str(failure)
    elif rules.runner.is_held(run.job):
        status, error = "held", "A webhook has yet to take its matches. See /api/webhooks."
    elif run.waiting and lag:
        status, error = "held", run.waiting
    else:
        is_behind = lag or run.is_edited
        status, error = "behind" if is_behind else "running" if rules.is_served else "stopped", None
    return {
        "status": status,
        "error": error,
        "streams": list(progress.cursors),
        "site": "workers" if rules.pool else "here",
        "events": progress.events,
        "late": progress.late,
        "passed": progress.passed,
        "incomplete": progress.incomplete,
        "waiting": sum(map(arrivals.waiting, progress.cursors.values())),
        "lag": lag,
        "state_bytes": sum(map(size, run.state.values())),
        "watermark": as_date_time(progress.watermark) if progress.watermark > BEGINNING else None,
    }


def _summary(rules: Rules, rule: Rule, run: "Run", ends: Mapping[str, int]) -> dict[str, Any]:
    matches, stored_at = rules.store.last_match(rule.name)
    return {
        "name": rule.name,
        "description": rule.description,
        "kind": "pattern" if isinstance(rule.detection, Recognition) else "window",
        "summary": rule.summary,
        **job_status(rules, run, ends),
        "matches": matches,
        "undelivered": rules.relay.undelivered(rule.name),
        "last_match": as_date_time(int(stored_at) * 10**6) if stored_at else None,
    }


def list_rules(workspace: Workspace) -> list[dict[str, Any]]:
    known = workspace.current()[0].release.declared.get("rules")
    if not known:
        return []
    rules = workspace.rules
    runs = rules.runs()
    ends = rules.runner.ends()
    pairs = ((rule, runs.get(f"rule/{name}")) for name, rule in known.items())
    return [_summary(rules, rule, run, ends) for rule, run in pairs if run]


def rule_text(workspace: Workspace, name: str) -> str:
    release = workspace.current()[0].release
    return release.documents[_rule(release, name).file]


def _reason(late: Late) -> str:
    return "held" if late.was_held else "behind" if late.time < late.watermark else "ahead"


def show_rule(workspace: Workspace, name: str) -> dict[str, Any]:
    from bolster.streams.arrivals import slack_of

    release, rules = workspace.current()[0].release, workspace.rules
    rule = _rule(release, name)
    if (run := rules.runs().get(f"rule/{name}")) is None:
        raise NotFound(f"The rule '{name}' was removed meanwhile", "Add it again.")
    late = [
        {
            "stream": each.stream,
            "offset": each.offset,
            "time": as_date_time(each.time),
            "watermark": as_date_time(each.watermark),
            "reason": _reason(each),
        }
        for each in run.progress.latest_late
    ]
    summary = _summary(rules, rule, run, rules.runner.ends())
    feed, lateness = rule.feed, rule.feed.lateness or 0
    if feed.adapts_lateness and not feed.is_orderless:
        lateness = max(map(slack_of, run.progress.cursors.values()), default=0)
    more = {"lateness": lateness / SECOND, "text": release.documents[rule.file]}
    return {**summary, **more, "late_events": late}


def _check_limit(limit: int) -> None:
    if not 0 <= limit <= MAX_LIMIT:
        raise InvalidInput(f"The limit is {limit:,}", f"Ask for 0 to {MAX_LIMIT:,} matches.")


def matches_json(workspace: Workspace, name: str, after: int | None, limit: int) -> str:
    """Oldest first. Without `after` they are the latest."""
    from bolster.streams.matches import rendered

    _rule(workspace.current()[0].release, name)
    _check_limit(limit)
    rules, found = workspace.rules, list[str]()
    if rules.runs() and rules.is_served:
        rules.runner.wait_for(f"rule/{name}", _PATIENCE)
    after = rules.store.last_match(name)[0] - limit if after is None else min(after, 2**62)
    while len(found) < limit and (part := rules.store.part_after(name, max(after, 0))):
        found += rendered(part, after, limit - len(found))[0]
        after = part.last
    return f"[{', '.join(found)}]"


def time_to_matches(workspace: Workspace, name: str) -> float | None:
    """Without a server: the seconds until matches that wait for earlier events are due."""
    rules = workspace.rules
    return None if rules.is_served else rules.runner.time_to_matches(f"rule/{name}")


def try_rule(workspace: Workspace, name: str, draft: str | None, limit: int) -> dict[str, Any]:
    """Of the saved rule, or else of the draft's text."""
    from bolster.catalog.kinds import check_file_name
    from bolster.catalog.rules import read
    from bolster.streams.detecting import job_of
    from bolster.streams.reading import Events
    from bolster.streams.replay import replay
    from bolster.workspace.rule_checks import check_rule

    _check_limit(limit)
    runtime = workspace.current()[0]
    if draft is None:
        rule = _rule(runtime.release, name)
    else:
        check_file_name(name, "rule")
        rule = read(f"rules/{name}.yaml", as_read_back(draft), runtime.release)
    check_rule(rule, runtime.release)
    events = Events(runtime, workspace.sources.streams)
    return replay(job_of(rule), events, workspace.settings.rules, limit)
