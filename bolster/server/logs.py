"""The log: one line for each record, as text or as JSON. Users' text never starts a line."""

import json
import logging
import textwrap
from datetime import UTC, datetime
from typing import Any
from wsgiref.types import WSGIEnvironment

from bolster.errors import printable

log = logging.getLogger("bolster")
_SLOW = 1.0  # seconds
_LONGEST = 2000  # characters of one value


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return getattr(record, "fields", {})


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | _fields(record))


class Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        pairs = (f"{key}={json.dumps(value)}" for key, value in _fields(record).items())
        line = " ".join([self.formatTime(record), printable(record.getMessage()), *pairs])
        if not record.exc_info:
            return line
        trace = map(printable, self.formatException(record.exc_info).splitlines())
        return line + "\n" + textwrap.indent("\n".join(trace), "    ")


def configure(format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Json() if format == "json" else Text())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # as when the log's disk is full
    log.setLevel(logging.INFO)
    logging.getLogger("waitress").setLevel(logging.ERROR)


def is_notable(status: int, seconds: float) -> bool:
    return status >= 499 or status in (401, 403, 413) or seconds > _SLOW


def log_request(environ: WSGIEnvironment, status: int, seconds: float) -> None:
    """Without the URL's parameters, where a query may hold what its asker would not publish."""
    fields = {
        "method": environ["REQUEST_METHOD"][:_LONGEST],
        "path": environ["PATH_INFO"][:_LONGEST].encode("latin-1").decode(errors="replace"),
        "status": status,
        "ms": round(seconds * 1000, 1),
        "client": environ.get("REMOTE_ADDR"),
        "token": environ.get("bolster.token"),
        "error": environ.get("bolster.error", "")[:_LONGEST] or None,
    }
    known = {key: value for key, value in fields.items() if value is not None}
    log.log(logging.WARNING if status >= 500 else logging.INFO, "request", extra={"fields": known})
