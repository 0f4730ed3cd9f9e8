"""/api/wrappers."""

from flask import Flask, Response, jsonify, request

from bolster.catalog.documents import as_yaml
from bolster.server import protocol
from bolster.server.releases import options
from bolster.workspace.local import Workspace
from bolster.workspace.registering import remove_wrapper, write_wrapper

_YAML = "application/yaml"


def add_routes(app: Flask, workspace: Workspace) -> None:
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
        done = write_wrapper(workspace, name, text, options(workspace), workspace.status)
        return jsonify(done), 201 if done["created"] and not done["dry_run"] else 200

    @app.delete("/api/wrappers/<name>")
    def delete_wrapper(name: str) -> Response:
        return jsonify(remove_wrapper(workspace, name, options(workspace), workspace.status))
