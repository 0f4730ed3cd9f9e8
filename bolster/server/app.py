"""The routes."""

import logging
import threading
from functools import partial
from typing import Any

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import HTTPException

from bolster import __version__
from bolster.catalog.documents import as_yaml
from bolster.engines.duck import abandoned
from bolster.errors import BolsterError, InvalidInput
from bolster.server import export, protocol, suggest
from bolster.server.description import describe_service
from bolster.server.guards import Guard
from bolster.vocabulary import BOL
from bolster.workspace.local import Workspace
from bolster.workspace.validate import validate

MAX_BODY = 16 * 2**20
_YAML = "application/yaml"
log = logging.getLogger("bolster")


def create_app(workspace: Workspace, guard: Guard) -> Flask:
    app = Flask("bolster", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.before_request(guard.check)
    app.before_request(_watch_client)
    app.after_request(guard.finish)
    app.register_error_handler(Exception, _problem)
    _add_queries(app, workspace)
    _add_wrappers(app, workspace)
    suggest.add_routes(app, workspace)
    export.add_routes(app, workspace)

    @app.get("/")
    def home() -> Response:
        paths = sorted({rule.rule for rule in app.url_map.iter_rules()} - {"/"})
        return jsonify(name="Bolster", version=__version__, paths=paths)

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


def _add_queries(app: Flask, workspace: Workspace) -> None:
    @app.route("/sparql", methods=["GET", "POST"])
    def sparql() -> Response:
        given = protocol.parameters()
        text, choose = protocol.query_text(given), partial(protocol.negotiate, given)
        if request.method != "POST" and text is None:
            release = workspace.current()[0].release
            return protocol.respond(describe_service(request.base_url, release, choose("DESCRIBE")))
        return protocol.respond(workspace.answer(protocol.question(given, text), choose))

    @app.route("/catalog/sparql", methods=["GET", "POST"])
    def catalog() -> Response:
        given = protocol.parameters()
        question = protocol.question(given, protocol.query_text(given))
        return protocol.respond(workspace.ask_catalog(question, partial(protocol.negotiate, given)))

    @app.route("/api/explain", methods=["GET", "POST"])
    def explain() -> Response:
        given = protocol.parameters()
        return jsonify(workspace.explain(protocol.question(given, protocol.query_text(given))))

    @app.get("/api/queries")
    def saved_queries() -> Response:
        texts = {
            name: workspace.folder.saved_query(name)[0] for name in workspace.folder.saved_queries()
        }
        return jsonify([{"name": name, "text": text} for name, text in texts.items()])

    @app.get("/api/queries/<name>")
    def saved_query(name: str) -> Response:
        text, path = workspace.folder.saved_query(name)
        given = protocol.parameters()
        # Any name that is not the protocol's is an argument, so that a misspelt one is refused.
        for key in given.keys() - protocol.OPTIONS:
            values = given.poplist(key)
            given.setlistdefault("$" + key.removeprefix("$")).extend(values)
        question = protocol.question(given, text)
        try:
            return protocol.respond(workspace.answer(question, partial(protocol.negotiate, given)))
        except InvalidInput as error:
            error.file = error.file or (path if error.line else None)
            raise


def _add_wrappers(app: Flask, workspace: Workspace) -> None:
    changing = threading.Lock()  # so that each change is a release of its own

    @app.get("/api/wrappers")
    def wrappers() -> Response:
        return jsonify(workspace.wrappers())

    @app.get("/api/wrappers/<name>")
    def get_wrapper(name: str) -> Response:
        wrapper = workspace.wrapper(name)
        if request.accept_mimetypes.best_match(["application/json", _YAML]) == _YAML:
            return Response(wrapper.text, content_type=_YAML)
        return jsonify(wrapper.declaration.model_dump(mode="json", exclude_unset=True))

    @app.put("/api/wrappers/<name>")
    def put_wrapper(name: str) -> tuple[Response, int]:
        text = as_yaml(protocol.body_text())
        with changing:
            created, problems = workspace.write_wrapper(name, text, sandboxed=True)
            release = workspace.status()["release"]
        done = jsonify(wrapper=name, release=release, created=created, problems=problems)
        return done, 201 if created else 200

    @app.delete("/api/wrappers/<name>")
    def delete_wrapper(name: str) -> Response:
        with changing:
            workspace.remove_wrapper(name)
            return jsonify(wrapper=name, release=workspace.status()["release"])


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
