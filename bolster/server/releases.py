"""/api/releases, and the catalogue's saved queries."""

from functools import partial

from flask import Flask, Response, jsonify

from bolster.catalog.shipped import shipped_queries
from bolster.errors import InvalidInput, NotFound, did_you_mean
from bolster.server import protocol
from bolster.workspace.local import Workspace
from bolster.workspace.permits import redeem
from bolster.workspace.releases import Options, list_releases, roll_back, show_release


def options(workspace: Workspace) -> Options:
    """Those of a request that changes the project."""
    given = protocol.parameters()
    return Options(
        sandboxed=not redeem(workspace.state.path, given.get("permit", "")),
        force=protocol.flag(given, "force", False),
        dry_run=protocol.flag(given, "dry_run", False),
    )


def whole_number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InvalidInput(f"{what} is '{text[:40]}'", "Give a whole number.")
    return int(text)


def add_routes(app: Flask, workspace: Workspace) -> None:
    @app.get("/api/releases")
    def releases() -> Response:
        return jsonify(list_releases(workspace))

    @app.get("/api/releases/<int(signed=True):number>")
    def release(number: int) -> Response:
        given = protocol.parameters().get("against")
        against = None if given is None else whole_number(given, "The parameter 'against'")
        return jsonify(show_release(workspace, number, against))

    @app.post("/api/releases/<int(signed=True):number>/rollback")
    def rollback(number: int) -> Response:
        return jsonify(roll_back(workspace, number, options(workspace)))

    @app.get("/api/catalog/queries")
    def catalog_queries() -> Response:
        return jsonify([{"name": name, "text": text} for name, text in shipped_queries().items()])

    @app.get("/api/catalog/queries/<name>")
    def catalog_query(name: str) -> Response:
        known, given = shipped_queries(), protocol.parameters()
        if name not in known:
            remedy = did_you_mean(name, known, f"They are: {', '.join(known)}.")
            raise NotFound(f"There is no catalogue query '{name}'", remedy)
        question = protocol.question(given, known[name])
        return protocol.respond(workspace.ask_catalog(question, partial(protocol.negotiate, given)))
