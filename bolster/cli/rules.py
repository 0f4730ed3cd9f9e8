"""The verb for event rules."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say
from bolster.errors import InvalidInput, printable

_UNSERVED = (
    "No server is running. The rules have taken the events that had come; "
    "only under `bolster serve` do they go on, and notice silence."
)


class Action(StrEnum):
    list = "list"
    show = "show"
    matches = "matches"
    test = "test"


@app.command()
def rules(
    action: Annotated[Action, typer.Argument(help="All but list take a rule.")] = Action.list,
    rule: Annotated[str | None, typer.Argument(help="Its name; for test, also a file.")] = None,
    project: Directory = Path(),
    after: Annotated[
        int | None, typer.Option(min=0, help="For matches: the number of the last one seen.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="The most matches to print.")] = 100,
    format: AsJson = Style.text,
) -> None:
    """List the event rules, show one or its matches, or test one over the kept events."""
    if (rule is None) != (action == Action.list):
        remedy = f"Write `bolster rules {action}{' NAME' * (rule is None)}`."
        raise InvalidInput(f"`{action}` takes {'a' if rule is None else 'no'} rule", remedy)
    notes: list[str] = []
    with opened(project) as target:
        if rule is None:
            done: Any = target.rules()
        elif action == Action.show:
            done = target.rule(rule)
        elif action == Action.matches:
            done = target.matches(rule, after=after, limit=limit)
            notes = list(_why_missing(target.rule(rule), bool(done)))
        else:
            done = target.test_rule(rule, limit=limit)
    if format == Style.json:
        print_json(done)
    else:
        _PRINTERS[action](done)
    listed = done if rule is None else [done] if action == Action.show else []
    if any(each["status"] == "stopped" for each in listed):
        notes.append(_UNSERVED)
    for note in notes:
        say(printable(note))


def _why_missing(rule: dict[str, Any], has_matches: bool) -> Iterator[str]:
    """What may have kept matches from the list."""
    name = rule["name"]
    if rule["error"]:
        yield f"The rule is {rule['status']}. {rule['error']}"
    if rule["late"]:
        yield f"It left out {_count(rule['late'], 'late event')}: see `bolster rules show {name}`."
    if rule["passed"]:
        yield f"It left out {_count(rule['passed'], 'unreadable event')}: see `bolster streams`."
    if rule["incomplete"]:
        yield f"It left out {_count(rule['incomplete'], 'window')} whose first events it lacks."
    if not (has_matches or rule["error"]):
        yield (
            f"It has read {_count(rule['events'], 'event')} since it began. `bolster rules test "
            f"{name}` also has earlier events, and matches that wait for time to pass."
        )


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _counts(found: dict[str, Any], matches: int) -> str:
    troubles = {"late": "late", "passed": "unreadable", "lag": "unread"}
    troubles |= {"waiting": "waiting for earlier ones", "incomplete": "left out as incomplete"}
    told = [_count(found["events"], "event"), _count(matches, "match", "matches")]
    told += [f"{found[key]:,} {word}" for key, word in troubles.items() if found.get(key)]
    return ", ".join(told)


def _print_rules(found: list[dict[str, Any]]) -> None:
    for each in found:
        counts = _counts(each, each["matches"])
        counts += f", {each['undelivered']:,} undelivered" * bool(each["undelivered"])
        print(printable(f"{each['name']} ({each['status']}): {counts}"))
        for line in filter(None, [each["description"], each["summary"], each["error"]]):
            print(f"   {printable(' '.join(line.split()))}")
    if not found:
        say("No rules. Each is a file in rules/.")


def _print_rule(rule: dict[str, Any]) -> None:
    _print_rules([rule])
    print(printable(f"   Streams: {', '.join(rule['streams']) or 'none'}"))
    print(f"   Watermark: {rule['watermark'] or 'none yet'}")
    print(f"   Lateness: {rule['lateness']:g} s")
    print(f"   State: {_count(rule['state_bytes'], 'byte')}")
    for each in rule["late_events"]:
        why = "ahead of the clock" if each["reason"] == "ahead" else f"behind {each['watermark']}"
        why = f"held aside until it was {why}" if each["reason"] == "held" else why
        print(printable(f"   Late: {each['stream']} {each['offset']}, at {each['time']}, {why}"))


def _print_matches(found: list[dict[str, Any]]) -> None:
    for each in found:
        print(printable(f"{each['number']}  {each['end']}  {each['message']}"))
    if not found:
        say("No matches.")


def _print_test(done: dict[str, Any]) -> None:
    if done["matches"]:
        _print_matches(done["matches"])
    notes = [f"{_counts(done, done['count'])}."]
    if done["count"] > len(done["matches"]):
        notes.append("Raise --limit to see them all.")
    if done["provisional"]:
        notes.append(f"The last {done['provisional']:,} would hold only if no more events came.")
    say(" ".join(notes))


_PRINTERS: dict[Action, Any] = {
    Action.list: _print_rules,
    Action.show: _print_rule,
    Action.matches: _print_matches,
    Action.test: _print_test,
}
