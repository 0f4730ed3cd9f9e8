"""[server], [sandbox] and [engine]."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from bolster.settings.section import Section


class Server(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=7878, ge=0, le=65535)
    allowed_hosts: tuple[str, ...] = ()
    cors_origins: tuple[str, ...] = ()


def _host(text: str) -> str:
    if not re.fullmatch(r"((\*\.)?[\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?", text):
        raise ValueError("Write a host, as in api.example, *.example or db.example:5432")
    return text.lower()


class Sandbox(Section):
    paths: tuple[str, ...] = ()
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = ()
    buckets: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


class Engine(Section):
    memory_limit: str | None = Field(default=None, pattern=r"^[0-9]+(\.[0-9]+)? ?[KMGT]i?B$")
    threads: int | None = Field(default=None, ge=1, le=1024)
    timeout: float | None = Field(default=None, gt=0, le=1_000_000)
