"""A wrapper's file, as its keys are written."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Policy = Literal["fail", "skip"]
Format = Literal["csv", "tsv", "json", "jsonl", "parquet", "ttl", "nt", "nq", "trig", "rdf"]
RDF_FORMATS = ("ttl", "nt", "nq", "trig", "rdf")
QUAD_FORMATS = ("nq", "trig")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Read(_Keys):
    path: str = Field(min_length=1)
    format: Format | None = None
    exclude: Texts = ()
    delimiter: str | None = None
    encoding: str = "utf-8"
    null_values: Texts = ()
    date_format: Texts = ()


class ColumnRules(_Keys):
    type: (
        Literal["string", "integer", "decimal", "double", "boolean", "date", "dateTime"] | None
    ) = None
    formats: Texts = ()
    timezone: str | None = None
    values: dict[str, str | None] = {}
    default: str | None = None
    optional: bool = False


class Declaration(_Keys):
    source: str | None = Field(default=None, min_length=1)
    read: Read
    columns: dict[str, ColumnRules] = {}
    attributes: dict[str, str] = {}
    where: str | None = None
    view: str | None = None
    graph: str | None = None
    on_bad_value: Policy = "fail"
    on_bad_row: Policy = "fail"
    on_missing_key: Policy = "fail"
