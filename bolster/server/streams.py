"""/api/streams."""

import gzip
import io
import zlib

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import UnsupportedMediaType

from bolster.errors import InvalidInput, TooLarge
from bolster.server import protocol
from bolster.workspace import streams
from bolster.workspace.local import Workspace
from bolster.workspace.stream_calls import MOST_BYTES, MOST_LISTED


def add_routes(app: Flask, workspace: Workspace) -> None:
    @app.get("/api/streams")
    def list_streams() -> Response:
        return jsonify(streams.listed(workspace))

    @app.get("/api/streams/<name>")
    def get_stream(name: str) -> Response:
        return jsonify(streams.status(workspace, name))

    @app.post("/api/streams/<name>")
    def push_events(name: str) -> Response:
        key = request.headers.get("Idempotency-Key")
        return jsonify(streams.push(workspace, name, _body(), key))

    @app.get("/api/streams/<name>/events")
    def stream_events(name: str) -> Response:
        start, limit = _number("start", 10**18), _number("limit", MOST_LISTED)
        return jsonify(streams.events(workspace, name, start, 20 if limit is None else limit))

    @app.post("/api/streams/<name>/compact")
    def compact_stream(name: str) -> Response:
        return jsonify(streams.compact(workspace, name))

    @app.delete("/api/streams/<name>")
    def delete_stream(name: str) -> Response:
        return jsonify(streams.delete(workspace, name))


def _number(name: str, most: int) -> int | None:
    given = protocol.parameters().get(name)
    if given and not (
        given.isascii() and given.isdigit() and len(given) < 20 and int(given) <= most
    ):
        raise InvalidInput(f"'{name}' cannot be '{given[:80]}'", f"Give a number up to {most:,}.")
    return int(given) if given else None


def _received() -> bytes:
    """The server has all of it, and has checked its size. Flask would copy it in small pieces."""
    return request.input_stream.read(request.content_length or 0)


def _body() -> bytes:
    """Whatever its type is said to be, since curl calls every body a form."""
    coding = request.headers.get("Content-Encoding", "identity").lower()
    if coding == "identity":
        return _received()
    if coding != "gzip":
        raise UnsupportedMediaType(f"The body is in {coding[:80]}. Send it plain, or as gzip.")
    try:
        with gzip.open(io.BytesIO(_received())) as packed:
            body = packed.read(MOST_BYTES + 1)
    except EOFError as error:
        raise InvalidInput("The body is cut off", "Send it again.") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InvalidInput(f"The body is not gzip: {error}", "Compress it again.") from error
    if len(body) > MOST_BYTES:
        raise TooLarge(f"A batch may unpack to {MOST_BYTES >> 20} MiB", "Send less at a time.")
    return body
