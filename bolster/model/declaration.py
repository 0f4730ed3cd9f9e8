"""A wrapper's file, as its keys are written."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from bolster.model.database_keys import DatabaseKeys
from bolster.model.keys import Keys, Texts
from bolster.model.url_keys import UrlKeys

Policy = Literal["fail", "skip"]
Format = Literal["csv", "tsv", "json", "jsonl", "parquet", "ttl", "nt", "nq", "trig", "rdf"]
RDF_FORMATS = ("ttl", "nt", "nq", "trig", "rdf")
QUAD_FORMATS = ("nq", "trig")


class Read(UrlKeys, DatabaseKeys):
    path: str = ""
    format: Format | None = None
    exclude: Texts = ()
    delimiter: str | None = None
    encoding: str = "utf-8"
    null_values: Texts = ()
    date_format: Texts = ()

    @model_validator(mode="after")
    def _has_one_location(self) -> "Read":
        if sum(map(bool, (self.path, self.url, self.database))) != 1:
            raise ValueError("Give one of `path`, `url` and `database`")
        return self

    @property
    def location(self) -> str:
        """Where the data is, with variables unexpanded."""
        return self.path or self.url or self.database or ""


class ColumnRules(Keys):
    type: (
        Literal["string", "integer", "decimal", "double", "boolean", "date", "dateTime"] | None
    ) = None
    formats: Texts = ()
    timezone: str | None = None
    values: dict[str, str | None] = {}
    default: str | None = None
    optional: bool = False


class NodeRule(Keys):
    template: str | None = None
    iri: str | None = None
    blank: str | None = None


def _templated(value: Any) -> Any:
    return {"template": value} if isinstance(value, str) else value


class LiteralRule(Keys):
    language: str | None = None
    language_from: str | None = None
    datatype: str | None = None
    datatype_from: str | None = None


class Declaration(Keys):
    source: str | None = Field(default=None, min_length=1)
    read: Read
    columns: dict[str, ColumnRules] = {}
    attributes: dict[str, str] = {}
    where: str | None = None
    nodes: dict[str, Annotated[NodeRule, BeforeValidator(_templated)]] = {}
    literals: dict[str, LiteralRule] = {}
    view: str | None = None
    graph: str | None = None
    on_bad_value: Policy = "fail"
    on_bad_row: Policy = "fail"
    on_missing_key: Policy = "fail"
