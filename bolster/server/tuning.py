"""/api/tune, /api/materializations and /api/tuning."""

from typing import Any

from flask import Flask, Response, jsonify, request

from bolster.server import protocol
from bolster.server.guards import Guard
from bolster.workspace.local import Workspace


def _without_queries(overview: dict[str, Any]) -> dict[str, Any]:
    """A query may hold what its asker would not publish, and a candidate has its constants."""

    def unnamed(node: dict[str, Any]) -> dict[str, Any]:
        is_asked = node["type"] in ("query", "candidate") and not node["kept"]
        return node | {"label": f"{node['type'].title()} {node['id']}"} if is_asked else node

    graph = overview["graph"]
    return overview | {
        "workload": [shape | {"text": None} for shape in overview["workload"]],
        "graph": graph | {"nodes": [unnamed(node) for node in graph["nodes"]]},
    }


def add_routes(app: Flask, workspace: Workspace, guard: Guard) -> None:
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
        overview = workspace.tuning.overview()
        return jsonify(
            overview if guard.may_oversee(request.environ) else _without_queries(overview)
        )
