"""The application with all of its verbs: each of these modules adds some."""

from bolster.cli import alerts, commands, interchange, queries, releases, serve, suggest, tuning  # noqa: F401
from bolster.cli.common import app

__all__ = ["app"]
