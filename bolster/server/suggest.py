"""/api/suggest."""

import json
import threading

from flask import Flask, Response, jsonify
from pydantic import StrictBool

from bolster.catalog.documents import validated
from bolster.errors import InvalidInput
from bolster.model.keys import Keys
from bolster.server import protocol
from bolster.workspace.local import Workspace


class _Body(Keys):
    data: str
    write: StrictBool = False
    encoding: str | None = None


def add_routes(app: Flask, workspace: Workspace) -> None:
    drafting = threading.Lock()  # so that each request sees what the last one wrote

    @app.post("/api/suggest")
    def suggest() -> tuple[Response, int]:
        from bolster.workspace.suggest import suggest_in_sandbox

        try:
            given = json.loads(protocol.body_text())
        except (ValueError, RecursionError) as error:
            raise InvalidInput("The body is not JSON", 'Send {"data": "data/"}.') from error
        body = validated(_Body, given, "body", lambda _: None)
        with drafting:
            report = suggest_in_sandbox(workspace, body.data, body.write, body.encoding)
        return jsonify(report), 201 if report["written"] else 200
