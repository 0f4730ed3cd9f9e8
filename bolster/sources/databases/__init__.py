"""Databases, read live."""

from pathlib import Path

from bolster.engines.duck import Engine
from bolster.model.wrapper import Survey, Wrapper
from bolster.sources.prepared import Prepared, Progress
from bolster.sources.problems import Problem


class Databases:
    def __init__(self, root: Path, state: Path, engine: Engine, progress: Progress) -> None:
        self._root, self._state, self._engine, self._progress = root, state, engine, progress

    def survey(self, wrapper: Wrapper) -> Survey:
        return wrapper.survey

    def try_out(self, wrapper: Wrapper) -> Prepared:
        """Whether the wrapper fits the database's schema."""
        problem = Problem("unreadable", "read.database is not supported yet", "Export the table.")
        return Prepared(None, (problem,))
