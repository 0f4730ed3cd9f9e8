"""The same operations, through the server that owns the project."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from bolster.errors import BY_SLUG, BolsterError, StateError
from bolster.results.answer import PARTIAL_HEADER, RELEASE_HEADER, WARNING_HEADER, Answer, Question
from bolster.results.formats import FORMATS, Format
from bolster.workspace.state import Address, OwnedByServer


class Remote:
    def __init__(self, address: Address) -> None:
        self._address = address

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        headers = {"Authorization": f"Bearer {self._address.token}", **options.pop("headers", {})}
        # The server is on this machine, over plain HTTP: no proxy, and no certificates to load.
        client = httpx.Client(
            base_url=self._address.url, timeout=None, trust_env=False, verify=False
        )
        try:
            with client, client.stream(method, path, headers=headers, **options) as response:
                if response.is_error:
                    raise _error(json.loads(response.read()))
                yield response
        except httpx.ConnectError as error:
            raise OwnedByServer from error  # it is starting or stopping: look again
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            cause = f"The server at {self._address.url} did not answer: {error}"
            raise StateError(cause, "Check its log, and try again.") from error

    def _json(self, method: str, path: str, **options: Any) -> Any:
        with self._request(method, path, **options) as response:
            return json.loads(response.read())

    def status(self) -> dict[str, Any]:
        return dict(self._json("GET", "/api/status"))

    def wrappers(self) -> list[dict[str, Any]]:
        return list(self._json("GET", "/api/wrappers"))

    def explain(self, question: Question) -> dict[str, Any]:
        return dict(self._json("POST", "/api/explain", data=_form(question)))

    def validate(self) -> list[dict[str, Any]]:
        return list(self._json("GET", "/api/validate"))

    def answer(self, question: Question, format: str, path: str) -> Answer:
        body = tempfile.SpooledTemporaryFile(8 * 2**20)  # noqa: SIM115 (the answer owns it)
        with self._request(
            "POST", path, data={**_form(question), "bolster-format": format}
        ) as response:
            body.writelines(response.iter_bytes())
        body.seek(0)
        headers = response.headers
        notes = tuple(json.loads(headers.get(PARTIAL_HEADER, "[]")))
        warning = json.loads(headers.get(WARNING_HEADER, "null"))
        return Answer(
            body, _format(headers["Content-Type"]), int(headers[RELEASE_HEADER]), notes, warning
        )


def _form(question: Question) -> dict[str, Any]:
    fields: dict[str, Any] = {f"${name}": value for name, value in question.arguments.items()}
    if question.dataset:
        fields["default-graph-uri"] = list(question.dataset.default)
        fields["named-graph-uri"] = list(question.dataset.named)
    flags = {"partial": question.partial, "optimize": question.optimize}
    return {"query": question.text, **flags, **fields}


def _format(content_type: str) -> Format:
    return next(each for each in FORMATS if each.content_type == content_type)


def _error(problem: dict[str, Any]) -> BolsterError:
    kind = BY_SLUG.get(problem.get("type", "").rpartition(":")[2], BolsterError)
    return kind(
        problem.get("cause", ""),
        problem.get("remedy", ""),
        file=problem.get("file"),
        line=problem.get("line"),
    )
