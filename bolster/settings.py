"""bolster.toml: the one table of settings."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Server(_Section):
    host: str = "127.0.0.1"
    port: int = Field(default=7878, ge=0, le=65535)
    allowed_hosts: tuple[str, ...] = ()
    cors_origins: tuple[str, ...] = ()


def _host(text: str) -> str:
    if not re.fullmatch(r"((\*\.)?[\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?", text):
        raise ValueError("Write a host, as in api.example, *.example or db.example:5432")
    return text.lower()


class Sandbox(_Section):
    paths: tuple[str, ...] = ()
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = ()
    buckets: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


class Engine(_Section):
    memory_limit: str | None = Field(default=None, pattern=r"^[0-9]+(\.[0-9]+)? ?[KMGT]i?B$")
    threads: int | None = Field(default=None, ge=1, le=1024)
    timeout: float | None = Field(default=None, gt=0, le=1_000_000)


class Settings(_Section):
    server: Server = Field(default_factory=Server)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    engine: Engine = Field(default_factory=Engine)
