"""The console, and what only it asks for."""

from flask import Flask, Response, jsonify

from bolster import __version__
from bolster.workspace.local import Workspace


def add_routes(app: Flask, workspace: Workspace) -> None:
    @app.get("/")
    def home() -> Response:
        paths = sorted({rule.rule for rule in app.url_map.iter_rules()} - {"/"})
        return jsonify(name="Bolster", version=__version__, paths=paths)
