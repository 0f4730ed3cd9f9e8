"""The console, and what only it asks for."""

from pathlib import Path

from flask import Flask, Response, jsonify, request, send_from_directory
from pydantic import Field, StrictBool

from bolster import __version__
from bolster.errors import TooLarge
from bolster.model.keys import Keys
from bolster.server.bodies import json_body
from bolster.workspace import source_views
from bolster.workspace.local import Workspace
from bolster.workspace.overview import ontology_graph
from bolster.workspace.uploads import checked_drafts, save_query, store_upload

MAX_UPLOAD = 256 * 2**20
_STATIC = Path(__file__).with_name("static")
# The system's table of types may lack these or have them wrong, and browsers refuse such a module.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css"}


class Drafts(Keys):
    files: dict[str, str] = Field(min_length=1, description="Each text, by its path in the project")


class Preview(Drafts):
    wrapper: str = Field(description="The name of the wrapper whose rows are wanted")


class SavedQuery(Keys):
    text: str
    replace: StrictBool = False


def is_public() -> bool:
    """Whether the request is for the console's own files, which hold no data."""
    return request.endpoint == "console_file" or (request.endpoint == "home" and _wants_page())


def check_upload(size: int) -> None:
    if size > MAX_UPLOAD:
        cause = f"An upload may have {MAX_UPLOAD // 2**20} MiB"
        raise TooLarge(cause, "Copy the file into the project instead.")


def _wants_page() -> bool:
    return request.accept_mimetypes.best_match(["application/json", "text/html"]) == "text/html"


def _static(name: str) -> Response:
    response = send_from_directory(_STATIC, name, mimetype=_TYPES.get(Path(name).suffix))
    response.headers["Referrer-Policy"] = "no-referrer"
    return response


def add_routes(app: Flask, workspace: Workspace) -> None:
    @app.get("/")
    def home() -> Response:
        """The console for a browser; for other clients, the version and the paths."""
        if _wants_page():
            response = _static("index.html")
        else:
            paths = sorted({rule.rule for rule in app.url_map.iter_rules()} - {"/"})
            response = jsonify(name="Bolster", version=__version__, paths=paths)
        response.vary.add("Accept")
        return response

    @app.get("/console/<path:name>")
    def console_file(name: str) -> Response:
        """One of the console's scripts, styles and images."""
        return _static(name)

    @app.get("/api/ontology")
    def ontology() -> Response:
        """The concepts, features and links, and those that each wrapper covers."""
        return jsonify(ontology_graph(workspace.current()[0].release))

    @app.get("/api/sources")
    def sources() -> Response:
        """Every source, with its versions and its last arrival."""
        return jsonify(source_views.sources(workspace))

    @app.get("/api/sources/<path:name>")
    def source(name: str) -> Response:
        """A source's versions, arrivals, schemas and column profiles."""
        return jsonify(source_views.source(workspace, name))

    @app.get("/api/wrappers/<name>/rows")
    def wrapper_rows(name: str) -> Response:
        """A wrapper's first rows, and the triples that they state."""
        from bolster.workspace.preview import sample

        return jsonify(sample(workspace, name))

    @app.put("/api/uploads/<path:name>")
    def upload(name: str) -> tuple[Response, int]:
        """Keeps the body as a new file in data/uploads/."""
        request.max_content_length = MAX_UPLOAD
        check_upload(request.content_length or 0)
        path, created = store_upload(workspace, name, request.stream)
        return jsonify(path=path, created=created), 201 if created else 200

    @app.post("/api/preview")
    def preview_drafts() -> Response:
        """A wrapper's first rows as they would be with these files, of which nothing is kept."""
        from bolster.workspace.preview import preview

        body = json_body(Preview)
        return jsonify(preview(workspace, checked_drafts(body.files), body.wrapper))

    @app.post("/api/drafts")
    def register_drafts() -> tuple[Response, int]:
        """Adds new wrappers, ontology files and queries as one release, or none of them."""
        from bolster.workspace.suggest import add_files

        files = checked_drafts(json_body(Drafts).files)
        problems = add_files(workspace, files, sandboxed=True)
        release = workspace.status()["release"]
        return jsonify(files=list(files), release=release, problems=problems), 201

    @app.put("/api/queries/<name>")
    def put_query(name: str) -> tuple[Response, int]:
        """Saves a query as queries/NAME.rq."""
        body = json_body(SavedQuery)
        created = save_query(workspace, name, body.text, body.replace)
        return jsonify(name=name, created=created), 201 if created else 200
