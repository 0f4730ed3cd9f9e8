"""The verbs that make and show releases."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say
from bolster.errors import InvalidInput, printable

Force = Annotated[bool, typer.Option("--force", help="Go ahead even if it breaks saved queries.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Only say which saved queries it would break.")
]
_MOST_LISTED = 4  # files of one release


class Action(StrEnum):
    list = "list"
    diff = "diff"
    rollback = "rollback"


_FORMS = {
    Action.list: ("", [0]),
    Action.diff: (" [[FROM] TO]", [0, 1, 2]),
    Action.rollback: (" N", [1]),
}


@app.command()
def register(
    file: Annotated[Path, typer.Argument(help="A wrapper's YAML file.")],
    project: Directory = Path(),
    name: Annotated[str | None, typer.Option(help="Default: the file's stem.")] = None,
    dry_run: DryRun = False,
    force: Force = False,
    format: AsJson = Style.text,
) -> None:
    """Check a wrapper against the ontology and its data, and add it as a new release."""
    with opened(project) as target:
        done = target.register(file, name, dry_run=dry_run, force=force)
    _report(done, format, f"Registered {done['wrapper']} in release {done['release']}.")


@app.command()
def releases(
    action: Annotated[
        Action, typer.Argument(help="diff [[FROM] TO], or rollback N.")
    ] = Action.list,
    numbers: Annotated[list[int] | None, typer.Argument(help="Numbers of releases.")] = None,
    project: Directory = Path(),
    dry_run: DryRun = False,
    force: Force = False,
    format: AsJson = Style.text,
) -> None:
    """List the releases, show what one changed, or go back to one as a new release."""
    given, (form, counts) = numbers or [], _FORMS[action]
    if len(given) not in counts:
        cause = f"`{action}` cannot take {len(given)} number{'s' * (len(given) != 1)}"
        raise InvalidInput(cause, f"Write `bolster releases {action}{form}`.")
    with opened(project) as target:
        if action == Action.rollback:
            done: Any = target.rollback(given[0], dry_run=dry_run, force=force)
        elif action == Action.diff:
            done = target.release(*reversed(given or [target.status()["release"]]))
        else:
            done = target.releases()
    if action == Action.rollback:
        _report(done, format, f"Release {done['release']} has the files of release {given[0]}.")
    elif format == Style.json:
        print_json(done)
    elif action == Action.diff:
        print_diff(done["diff"])
    else:
        for each in done:
            changes = [f"{c['change']} {c['path']}" for c in each["changes"]]
            more = len(changes) - _MOST_LISTED
            what = ", ".join(changes[:_MOST_LISTED] + [f"and {more:,} more"] * (more > 0))
            note = f" ({each['note']})" if each["note"] else ""
            print(printable(f"{each['number']}  {each['time']}  {what}{note}"))


def _report(done: dict[str, Any], format: Style, success: str) -> None:
    if format == Style.json:
        print_json(done)
        return
    for each in done["breaks"]:
        print(printable(f"{each['query']}: {each['reason']}"))
    count = len(done["breaks"])
    breaks = f"{count or 'no'} saved {'queries' if count > 1 else 'query'}"
    say(f"It would break {breaks}. Nothing was written." if done["dry_run"] else success)


def print_diff(diff: str) -> None:
    """Exact for `patch`. A terminal gets no control characters, since a fix quotes the data."""
    is_terminal = sys.stdout.isatty()
    print("\n".join(map(printable, diff.split("\n"))) if is_terminal else diff, end="")
