"""Bolster: ask in SPARQL, over sources whose schemas keep changing."""

from os import PathLike
from typing import TYPE_CHECKING

from bolster.errors import BolsterError, BolsterWarning, EngineError, InvalidInput, SourceError

if TYPE_CHECKING:
    from bolster.workspace.project import Project

__version__ = "0.1.0"
__all__ = ["BolsterError", "BolsterWarning", "EngineError", "InvalidInput", "SourceError", "open"]


def open(directory: str | PathLike[str] = ".") -> "Project":
    """The project in a folder. It holds no lock between calls, and needs no closing."""
    from bolster.workspace.project import Project

    project = Project(directory)
    project.status()
    return project
