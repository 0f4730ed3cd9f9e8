"""The verbs that make and show releases."""

from pathlib import Path
from typing import Annotated

import typer

from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say


@app.command()
def register(
    file: Annotated[Path, typer.Argument(help="A wrapper's YAML file.")],
    project: Directory = Path(),
    name: Annotated[str | None, typer.Option(help="Default: the file's stem.")] = None,
    format: AsJson = Style.text,
) -> None:
    """Check a wrapper against the ontology and its data, and add it as a new release."""
    with opened(project) as target:
        done = target.register(file, name)
    if format == Style.json:
        print_json(done)
    else:
        say(f"Registered {done['wrapper']} in release {done['release']}.")
