"""What the verbs share."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from bolster.cli.answering import opened, say

__all__ = ["AsJson", "Directory", "Partial", "Style", "app", "opened", "print_json", "say"]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class Style(StrEnum):
    text = "text"
    json = "json"


Directory = Annotated[Path, typer.Option("--project", help="The project's folder.")]
AsJson = Annotated[Style, typer.Option("--format", help="How to print.")]
Partial = Annotated[
    bool, typer.Option("--partial", help="Leave out what cannot be read, and say so.")
]


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))
