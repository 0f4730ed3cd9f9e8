"""/api/tune and /api/materializations."""

from flask import Flask

from bolster.workspace.local import Workspace


def add_routes(app: Flask, workspace: Workspace) -> None:
    pass
