"""Errors as RFC 9457 problem documents."""

import json
import logging
from typing import Any

from flask import Response, request
from werkzeug.exceptions import HTTPException

from bolster.errors import BolsterError, DiskFull, Exhausted, InvalidInput
from bolster.vocabulary import BOL

log = logging.getLogger("bolster")
MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: [("WWW-Authenticate", "Bearer")], 503: [("Retry-After", "2")]}


def plain(status: int | None, title: str, detail: str | None) -> dict[str, Any]:
    return {"type": "about:blank", "title": title, "status": status, "detail": detail}


def problem(error: Exception) -> Response:
    if not isinstance(error, InvalidInput):  # whose cause may quote the client
        error = DiskFull.behind(error) or error
    if isinstance(error, MemoryError):
        error = Exhausted("The server is out of memory", "Narrow the query.")
    if isinstance(error, BolsterError):
        document = plain(error.status, error.title, str(error))
        parts = {key: getattr(error, key) for key in ("cause", "remedy", "file", "line")}
        document |= {"type": f"{BOL}problem:{error.slug}"} | {k: v for k, v in parts.items() if v}
        headers = _HEADERS.get(error.status, [])
    elif isinstance(error, HTTPException):
        document = plain(error.code, error.name, error.description)
        headers = [header for header in error.get_headers() if header[0] == "Allow"]
    else:
        log.error("%s %s failed", request.method, request.path, exc_info=error)
        document, headers = plain(500, "Internal Server Error", "The log has the cause."), []
    if document["status"] in (500, 502, 507):
        request.environ["bolster.error"] = document["detail"]
    body = json.dumps(document, separators=(",", ":")) + "\n"
    return Response(body, document["status"], headers, content_type=MEDIA_TYPE)
