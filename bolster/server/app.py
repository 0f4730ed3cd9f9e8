"""The routes."""

import logging
from typing import Any

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import HTTPException

from bolster.engines.duck import abandoned
from bolster.errors import BolsterError
from bolster.server import alerts, console, export, queries, releases, suggest, tuning, wrappers
from bolster.server.guards import Guard
from bolster.vocabulary import BOL
from bolster.workspace.local import Workspace
from bolster.workspace.validate import validate

MAX_BODY = 16 * 2**20
log = logging.getLogger("bolster")


def create_app(workspace: Workspace, guard: Guard) -> Flask:
    app = Flask("bolster", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.before_request(guard.check)
    app.before_request(_watch_client)
    app.after_request(guard.finish)
    app.register_error_handler(Exception, _problem)
    for part in (queries, wrappers, releases, alerts, tuning, suggest, export, console):
        part.add_routes(app, workspace)

    @app.get("/health")
    def health() -> Response:
        return jsonify(status="ok")

    @app.get("/api/status")
    def status() -> Response:
        return jsonify(workspace.status())

    @app.get("/api/validate")
    def findings() -> Response:
        return jsonify(validate(workspace))

    return app


def _watch_client() -> None:
    abandoned.set(request.environ.get("waitress.client_disconnected"))


def _problem(error: Exception) -> Response:
    """An RFC 9457 problem document."""
    document: dict[str, Any] = {"type": "about:blank"}
    headers: list[tuple[str, str]] = []
    if isinstance(error, BolsterError):
        document = {
            "type": f"{BOL}problem:{error.slug}",
            "title": error.title,
            "status": error.status,
        }
        parts = {
            "cause": error.cause,
            "remedy": error.remedy,
            "file": error.file,
            "line": error.line,
        }
        document |= {"detail": str(error), **{key: value for key, value in parts.items() if value}}
        headers = [("WWW-Authenticate", "Bearer")] if error.status == 401 else []
    elif isinstance(error, HTTPException):
        document |= {"title": error.name, "status": error.code, "detail": error.description}
        headers = [header for header in error.get_headers() if header[0] == "Allow"]
    else:
        log.error("%s %r failed", request.method, request.path, exc_info=error)
        document |= {
            "title": "Internal Server Error",
            "status": 500,
            "detail": "The server's log has the cause.",
        }
    response = jsonify(document)
    response.status_code, response.content_type = document["status"], "application/problem+json"
    response.headers.extend(headers)
    return response
