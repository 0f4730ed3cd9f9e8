"""The verbs. Each imports what it needs when it runs, so that all start quickly."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bolster import __version__
from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say
from bolster.errors import InvalidInput, printable


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bolster {__version__}")
        raise typer.Exit


@app.callback()
def bolster(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Ask in SPARQL, over sources whose schemas keep changing."""


@app.command()
def init(
    directory: Annotated[Path | None, typer.Argument(help="The same as --project.")] = None,
    project: Directory = Path(),
    example: Annotated[
        bool, typer.Option("--example", help="Fill it with the worked example.")
    ] = False,
) -> None:
    """Make a project."""
    from bolster.workspace.folder import initialize

    root = directory or project
    initialize(root, example)
    where = "" if root == Path() else f" --project {shlex.quote(str(root))}"
    then = (
        f"Try: bolster query lag-ratio{where}"
        if example
        else f"Try: bolster suggest DATA --write{where}"
    )
    say(f"Made a project in {root.resolve()}. {then}")


@app.command()
def validate(project: Directory = Path(), format: AsJson = Style.text) -> None:
    """Report mistakes in the ontology, the mappings and the data."""
    with opened(project) as target:
        findings = target.validate()
    if format == Style.json:
        print_json(findings)
    else:
        for finding in findings:
            print(printable(f"{finding['level']}: {finding['message']}"), flush=True)
    errors = sum(finding["level"] == "error" for finding in findings)
    say(f"{errors or 'No'} error{'s' * (errors != 1)}.")
    raise typer.Exit(InvalidInput.exit_code if errors else 0)
