"""/api/check and /api/alerts."""

from flask import Flask

from bolster.workspace.local import Workspace


def add_routes(app: Flask, workspace: Workspace) -> None:
    pass
