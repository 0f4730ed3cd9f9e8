"""Drafting wrappers for a project."""

from typing import TYPE_CHECKING, Any

from bolster.errors import Unsupported

if TYPE_CHECKING:
    from bolster.workspace.project import Project


def suggest(project: "Project", data: str, write: bool) -> dict[str, Any]:
    raise Unsupported("suggest is not supported yet", "Write the wrapper by hand.")
