"""/api/tune, /api/materializations and /api/tuning."""

from flask import Flask, Response, jsonify

from bolster.server import protocol
from bolster.workspace.local import Workspace


def add_routes(app: Flask, workspace: Workspace) -> None:
    @app.post("/api/tune")
    def tune() -> Response:
        return jsonify(
            workspace.tuning.tune(protocol.flag(protocol.parameters(), "dry_run", False))
        )

    @app.get("/api/materializations")
    def materializations() -> Response:
        return jsonify(workspace.tuning.materializations())

    @app.get("/api/tuning")
    def tuning() -> Response:
        return jsonify(workspace.tuning.overview())
