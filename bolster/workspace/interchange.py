"""Importing mappings into a project, and exporting from it."""

from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from bolster.errors import Unsupported

if TYPE_CHECKING:
    from bolster.workspace.project import Project


def import_mapping(
    project: "Project", file: Path, data: Path | None, database: str | None
) -> dict[str, Any]:
    raise Unsupported("import is not supported yet", "Write the wrappers by hand.")


def export(project: "Project", out: IO[bytes], format: str, partial: bool) -> None:
    raise Unsupported("export is not supported yet", "Use a CONSTRUCT query.")
