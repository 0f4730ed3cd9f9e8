"""The OpenAPI document, from Flask's routes, their operations and the bodies' models."""

import re
from typing import Any

from flask import Flask
from pydantic import BaseModel
from werkzeug.routing import AnyConverter, IntegerConverter, Rule

from bolster import __version__
from bolster.server import problems
from bolster.server.guards import role_needed
from bolster.server.operations import OPERATIONS, Operation, Schema

_REF = "#/components/schemas/{model}"
_PROBLEM = {
    "type": "object",
    "description": "An RFC 9457 problem document",
    "required": ["type", "title", "status", "detail"],
    "properties": {
        **{key: {"type": "string"} for key in "type title detail cause remedy file".split()},
        **{key: {"type": "integer"} for key in ("status", "line")},
    },
}
_REFUSED = {
    "description": "It was refused, or failed. With 503 comes Retry-After",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": _REF.format(model="Problem")}}},
}
_ACCESS = {
    None: "It needs a token where reads do.",
    "read": "It needs a token.",
    "admin": "It needs an admin token.",
}


def document(app: Flask, prefix: str) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    schemas: dict[str, Any] = {"Problem": _PROBLEM}
    for rule in sorted(app.url_map.iter_rules(), key=lambda each: each.rule):
        path = re.sub(r"<(?:[^>]*:)?(\w+)>", r"{\1}", rule.rule)
        for method in sorted((rule.methods or set()) - {"HEAD", "OPTIONS"}):
            described = _described(rule, method, OPERATIONS[rule.endpoint], schemas)
            paths.setdefault(path, {})[method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "Bolster", "version": __version__},
        "servers": [{"url": prefix or "/"}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(rule: Rule, method: str, operation: Operation, schemas: dict[str, Any]) -> Schema:
    has_body, role = method != "GET" and operation.body, role_needed(method, rule.rule)
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": _of_converter(converter)}
        for name, converter in rule._converters.items()
    ]
    in_query = [
        {"name": name, "in": "query", "schema": schema}
        for name, schema in operation.parameters.items()
        if not (has_body and name == "query")
    ]
    done = {"description": "Done", "content": {each: {} for each in operation.gives}}
    created = {"201": done | {"description": "Created"}} if operation.creates else {}
    described = {
        "operationId": f"{method.lower()}_{rule.endpoint.removeprefix(method.lower() + '_')}",
        "summary": operation.summary,
        "description": _ACCESS[role] if operation.kind else "",
        "security": [{"token": []}] if role else [{"token": []}, {}],
        "parameters": in_path + in_query,
        "responses": {"200": done, **created, "4XX": _REFUSED, "5XX": _REFUSED},
    }
    if has_body:
        content = {key: {"schema": _of_body(each, schemas)} for key, each in operation.body.items()}
        described["requestBody"] = {"required": True, "content": content}
    return described


def _of_converter(converter: object) -> Schema:
    if isinstance(converter, AnyConverter):
        return {"enum": sorted(converter.items)}
    is_number = isinstance(converter, IntegerConverter)
    return {"type": "integer"} if is_number else {"type": "string", "minLength": 1}


def _of_body(body: Schema | type[BaseModel], schemas: dict[str, Any]) -> Schema:
    if isinstance(body, dict):
        return body
    schema = body.model_json_schema(ref_template=_REF)
    schemas |= schema.pop("$defs", {}) | {body.__name__: schema}
    return {"$ref": _REF.format(model=body.__name__)}
