"""/api/suggest."""

import threading

from flask import Flask, Response, jsonify
from pydantic import StrictBool

from bolster.model.keys import Keys
from bolster.server.bodies import json_body
from bolster.workspace.local import Workspace


class Ask(Keys):
    data: str
    write: StrictBool = False
    encoding: str | None = None


def add_routes(app: Flask, workspace: Workspace) -> None:
    drafting = threading.Lock()  # so that each request sees what the last one wrote

    @app.post("/api/suggest")
    def suggest() -> tuple[Response, int]:
        from bolster.workspace.suggest import suggest_in_sandbox

        body = json_body(Ask)
        with drafting:
            report = suggest_in_sandbox(workspace, body.data, body.write, body.encoding)
        return jsonify(report), 201 if report["written"] else 200
