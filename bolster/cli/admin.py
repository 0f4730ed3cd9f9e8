"""The verbs for tokens and backups."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say
from bolster.errors import InvalidInput


class Action(StrEnum):
    list = "list"
    create = "create"
    revoke = "revoke"


@app.command()
def tokens(
    action: Annotated[Action, typer.Argument()] = Action.list,
    name: Annotated[str | None, typer.Argument(help="Whose token it is.")] = None,
    project: Directory = Path(),
    format: AsJson = Style.text,
    admin: Annotated[
        bool, typer.Option("--admin", help="The new token may also change the project.")
    ] = False,
) -> None:
    """List, create or revoke the server's tokens."""
    if (action == Action.list) != (name is None):
        raise InvalidInput("Only create and revoke take a name, and need one", "See --help.")
    with opened(project) as target:
        if name is None:
            _print_tokens(target.tokens(), format)
        elif action == Action.revoke:
            target.revoke_token(name)
            say(f"Revoked {name}.")
        else:
            secret, role = target.create_token(name, admin=admin), "admin" if admin else "read"
            if format == Style.json:
                print_json({"name": name, "role": role, "token": secret})
            else:
                print(secret)
            say(f"Keep this {role} token now: it cannot be shown again.")


def _print_tokens(listed: list[dict[str, str]], format: Style) -> None:
    if format == Style.json:
        print_json(listed)
        return
    width = max((len(each["name"]) for each in listed), default=0)
    for each in listed:
        print(f"{each['name']:{width}}  {each['role']:5}  {each['created']}")
    if not listed:
        say("There is only the owner's token. Make others with `bolster tokens create NAME`.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file, such as backup.tar.gz.")],
    project: Directory = Path(),
    format: AsJson = Style.text,
    data: Annotated[
        bool, typer.Option(help="Without it, leave out the data files in the project's folder.")
    ] = True,
) -> None:
    """Write the project and its catalogue to one file, also beside a running server."""
    with opened(project) as target:
        done = target.backup(file, data=data)
    if format == Style.json:
        print_json(done)
    say(f"Wrote {done['files']:,} files and the catalogue to {file}. It holds the tokens too.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="What `backup` wrote.")],
    project: Directory = Path(),
    format: AsJson = Style.text,
) -> None:
    """Make a project from a backup, in a new or empty folder."""
    from bolster.workspace import backups

    done = backups.restore(file, project)
    if format == Style.json:
        print_json(done)
    say(f"Restored {done['files']:,} files and release {done['release']} to {project}.")
