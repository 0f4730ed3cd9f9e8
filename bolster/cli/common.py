"""What the verbs share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bolster.cli.progress import Display

if TYPE_CHECKING:
    from bolster.workspace.project import Project

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class Style(StrEnum):
    text = "text"
    json = "json"


Directory = Annotated[Path, typer.Option("--project", help="The project's folder.")]
AsJson = Annotated[Style, typer.Option("--format", help="How to print.")]
Partial = Annotated[
    bool, typer.Option("--partial", help="Leave out what cannot be read, and say so.")
]


@contextmanager
def opened(directory: Path) -> Iterator["Project"]:
    from bolster.workspace.project import Project

    display = Display()
    with display.running():
        yield Project(directory, display.update, display.warn)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))
