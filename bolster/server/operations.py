"""What each route takes and gives, and its lane. Flask's map has the paths and the methods."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flask import request
from pydantic import BaseModel

from bolster.catalog.alerts import STATES
from bolster.catalog.synopses import SynopsisKeys
from bolster.errors import InvalidInput, did_you_mean
from bolster.interchange.formats import EXPORTS
from bolster.model.declaration import Declaration
from bolster.model.rule_keys import RuleKeys
from bolster.results.answer import ENGINES
from bolster.results.formats import BY_NAME_ONLY, FORMATS
from bolster.server import console, protocol, suggest
from bolster.server.admission import Kind

Schema = dict[str, Any]
JSON = "application/json"


@dataclass(frozen=True)
class Operation:
    summary: str
    kind: Kind | None = "quick"  # None waits for nothing
    parameters: Mapping[str, Schema] = field(default_factory=dict)
    body: Mapping[str, Schema | type[BaseModel]] = field(default_factory=dict)  # by media type
    gives: tuple[str, ...] = (JSON,)
    creates: bool = False  # it may reply with 201

    def refuse_other_parameters(self) -> None:
        """A dry run that is misspelt, or asked of a route that has none, must not be a real one."""
        given = request.args if self.body else protocol.parameters()
        if not self.body and request.get_json(silent=True):
            raise InvalidInput("This request takes no JSON", "Put its parameters in the URL.")
        for name in given.keys() - {*self.parameters, "permit"}:
            listed = f"Its parameters are: {', '.join(self.parameters) or 'none'}."
            remedy = did_you_mean(name, self.parameters, listed)
            raise InvalidInput(f"'{name[:80]}' is not a parameter of this request", remedy)


def _flag(description: str, default: bool = False) -> Schema:
    return {"type": "boolean", "default": default, "description": description}


def _iris(description: str) -> Schema:
    return {"type": "array", "items": {"type": "string"}, "description": description}


def _number(description: str) -> Schema:
    return {"type": "integer", "minimum": 0, "exclusiveMaximum": 10**18, "description": description}


_TEXT: Schema = {"type": "string", "examples": ["SELECT * { ?s ?p ?o } LIMIT 10"]}
_PARTIAL = {"partial": _flag("Leave out what cannot be read, and say so in Bolster-Partial")}
_ENGINE = {"engine": {"enum": list(ENGINES), "description": "Where it runs"}}
_OPTIONS = {
    "default-graph-uri": _iris("The graphs that make the default graph"),
    "named-graph-uri": _iris("The graphs that GRAPH may match"),
    "optimize": _flag("Whether the optimizer runs", True),
    **_ENGINE,
    **_PARTIAL,
}
_QUERY = {"query": _TEXT, **_OPTIONS}
_POSTED: dict[str, Schema | type[BaseModel]] = {
    "application/sparql-query": {"type": "string"},
    "application/x-www-form-urlencoded": {
        "type": "object",
        "properties": _QUERY,
        "required": ["query"],
    },
}
_ANSWERS = tuple(each.media_types[0] for each in FORMATS if each not in BY_NAME_ONLY)
_DRY_RUN = {"dry_run": _flag("Say what would happen, and change nothing")}
_FORCE = {"force": _flag("Go ahead even if that breaks saved queries")}
_ANALYZE = {"analyze": _flag("Run it too, for the rows and times of each step")}
_STATE = {"state": {"enum": sorted({*STATES, "open", "all"}), "default": "open"}}
_FIX = {"fix": {"type": "string", "description": "The fix that was shown; another is refused"}}
_BYTES: Schema = {"type": "string", "format": "binary"}
_LIMIT = {"limit": _number("The most matches to give; 100 unless given")}
_YAML = "application/yaml"

# By Flask's name for the route, which is that of its function.
OPERATIONS = {
    "home": Operation("The console, or the version and the paths", None, gives=(JSON, "text/html")),
    "console_file": Operation("One of the console's files", None, gives=("*/*",)),
    "health": Operation("Whether the server is up", None),
    "metrics": Operation("Prometheus metrics", gives=("text/plain",)),
    "openapi": Operation("This document"),
    "status": Operation("The release in use, and why an edit was not applied"),
    "findings": Operation("What is wrong with the project's files and data", "report"),
    "sparql": Operation("Answer a SPARQL query", "query", _QUERY, _POSTED, _ANSWERS),
    "catalog": Operation("Answer a query over the catalogue", "report", _QUERY, _POSTED, _ANSWERS),
    "explain": Operation("How a query is answered", "query", _QUERY | _ANALYZE, _POSTED),
    "saved_queries": Operation("The saved queries"),
    "saved_query": Operation(
        "Answer a saved query; other parameters are its own", "query", _OPTIONS, gives=_ANSWERS
    ),
    "put_query": Operation("Save a query", "change", body={JSON: console.SavedQuery}, creates=True),
    "catalog_queries": Operation("The saved queries over the catalogue"),
    "catalog_query": Operation("Answer one of them", "report", _OPTIONS, gives=_ANSWERS),
    "dump": Operation("All that the catalogue stores, as N-Quads, for a backup", "change"),
    "export": Operation(
        "The whole graph, or the mappings",
        "report",
        {"format": {"enum": list(EXPORTS), "default": "nt"}, **_ENGINE, **_PARTIAL},
        gives=tuple(each.media_types[0] for each in EXPORTS.values()),
    ),
    "export_to": Operation(
        "Have Spark write the graph to a new folder on shared storage",
        "report",
        {
            "folder": {"type": "string"},
            "format": {"enum": ["nt", "nq"], "default": "nt"},
            **_PARTIAL,
        },
    ),
    "wrappers": Operation("All wrappers"),
    "get_wrapper": Operation("One wrapper", gives=(JSON, _YAML)),
    "put_wrapper": Operation(
        "Add or replace a wrapper",
        "change",
        _DRY_RUN | _FORCE,
        {JSON: Declaration, _YAML: Declaration},
        creates=True,
    ),
    "delete_wrapper": Operation("Remove a wrapper", "change", _DRY_RUN | _FORCE),
    "wrapper_rows": Operation("A wrapper's first rows, and their triples", "report"),
    "ontology": Operation("The concepts, features and links, and what each wrapper covers"),
    "sources": Operation("Every source, with its versions and its last arrival"),
    "source": Operation("A source's versions, arrivals, schemas and column profiles"),
    "suggest": Operation(
        "Draft wrappers for data", "change", {}, {JSON: suggest.Ask}, creates=True
    ),
    "upload": Operation(
        "Keep a data file", "change", body={"application/octet-stream": _BYTES}, creates=True
    ),
    "preview_drafts": Operation("A drafted wrapper's rows", "report", body={JSON: console.Preview}),
    "register_drafts": Operation(
        "Add files as one release", "change", body={JSON: console.Drafts}, creates=True
    ),
    "releases": Operation("The releases, newest first"),
    "release": Operation(
        "A release and its diff", parameters={"against": _number("The release to compare with")}
    ),
    "rollback": Operation("Make a release with an old one's files", "change", _DRY_RUN | _FORCE),
    "check": Operation("Check every source, and list the open alerts", "change"),
    "alerts": Operation("The alerts", parameters=_STATE),
    "alert": Operation("One alert"),
    "accept": Operation("Write an alert's fix", "change", _FIX | _FORCE),
    "mark": Operation("Acknowledge, dismiss or reopen an alert", "change"),
    "alert_stream": Operation(
        "Alerts and matches as server-sent events",
        parameters={"after": _number("The last event that was seen")},
        gives=("text/event-stream",),
    ),
    "webhooks": Operation("Each webhook's pending events and last error"),
    "list_streams": Operation("The streams, their consumers, and the events held aside", "report"),
    "get_stream": Operation("One stream", "report"),
    "push_events": Operation(
        "Append JSON lines; a repeated Idempotency-Key header adds nothing",
        "push",
        body={"application/x-ndjson": {"type": "string"}},
    ),
    "stream_events": Operation(
        "Events as they were sent",
        parameters={
            "start": _number("The first offset; by default, the latest events"),
            "limit": _number("How many, up to 10,000"),
        },
    ),
    "compact_stream": Operation(
        "Rewrite a stream's log as Parquet now, and apply retention", "change"
    ),
    "delete_stream": Operation("Delete the events of a stream that no wrapper reads", "change"),
    "rules": Operation("The event rules, each with its status"),
    "get_rule": Operation("One rule, with its late events", gives=(JSON, _YAML)),
    "put_rule": Operation(
        "Add or replace a rule", "change", _DRY_RUN, {JSON: RuleKeys, _YAML: RuleKeys}, creates=True
    ),
    "delete_rule": Operation("Remove a rule", "change", _DRY_RUN),
    "matches": Operation(
        "A rule's matches, oldest first",
        "report",
        {"after": _number("The last match that was seen; without it, the latest"), **_LIMIT},
    ),
    "try_rule": Operation(
        "Run the rule, or the draft in the body, over the kept events",
        "report",
        _LIMIT,
        {JSON: RuleKeys, _YAML: RuleKeys},
    ),
    "synopses": Operation("The synopses, each with its status"),
    "get_synopsis": Operation("One synopsis, with its text and a query that reads it"),
    "put_synopsis": Operation(
        "Add or replace a synopsis",
        "change",
        _DRY_RUN | _FORCE,
        {JSON: SynopsisKeys, _YAML: SynopsisKeys},
        creates=True,
    ),
    "delete_synopsis": Operation("Remove a synopsis", "change", _DRY_RUN | _FORCE),
    "placement": Operation("The workers, and the rules that each of them runs"),
    "tune": Operation("Run one cycle of tuning", "change", _DRY_RUN),
    "materializations": Operation("The materializations that are kept"),
    "tuning": Operation("The goals, workload, flow graph and decisions of tuning"),
}
