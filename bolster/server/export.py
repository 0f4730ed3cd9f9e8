"""/api/export."""

from flask import Flask, Response

from bolster.server import protocol
from bolster.workspace.interchange import exported
from bolster.workspace.local import Workspace


def add_routes(app: Flask, workspace: Workspace) -> None:
    @app.get("/api/export")
    def export() -> Response:
        given = protocol.parameters()
        partial = protocol.question(given, "").partial
        return protocol.respond(exported(workspace, given.get("format", "nt"), partial))
