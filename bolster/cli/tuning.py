"""The verb that chooses what to materialize."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say
from bolster.errors import printable

_WIDTH = 96


@app.command()
def tune(
    project: Directory = Path(),
    format: AsJson = Style.text,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be kept, and change nothing.")
    ] = False,
) -> None:
    """Choose and build the materializations that speed up recent queries."""
    with opened(project) as target:
        report = target.tune(dry_run=dry_run)
    if format == Style.json:
        print_json(report)
        return
    kept = {each["name"]: each for each in report["materializations"]}
    for decision in report["decisions"]:
        _print_decision(decision, kept.get(decision["name"], {}), dry_run)
    if not report["queries"]:
        say("No recent query can be tuned. Ask some, and tune again.")
    elif not kept:
        say(
            "Nothing is worth keeping: no result within the budget of "
            f"{_size(report['budget_bytes'])} would make a recent query clearly faster."
        )
    else:
        say(
            f"{'Would keep' if dry_run else 'Keeping'} {len(kept)} of {report['candidates']} "
            f"candidates in {_size(report['used_bytes'])} of {_size(report['budget_bytes'])}. "
            f"One run of each query {'should take' if dry_run else 'takes'} "
            f"{report['predicted_seconds']:.3f} s instead of {report['untuned_seconds']:.3f} s."
        )


def _print_decision(decision: dict[str, Any], kept: dict[str, Any], dry_run: bool) -> None:
    action = f"Would {decision['action']}" if dry_run else decision["action"].capitalize()
    rows = f"{kept['kind']}, {kept['rows']:,} rows, " if kept else ""
    print(f"{action} {decision['name']} ({rows}{_size(decision['bytes'])})")
    reason = decision["reason"]
    if kept.get("uses"):
        reason += f" It has saved {kept['saved_seconds']:,.2f} s in {kept['uses']:,} runs."
    for text in (decision["description"], reason):
        print(textwrap.indent(textwrap.fill(printable(text), _WIDTH), "  "))


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
