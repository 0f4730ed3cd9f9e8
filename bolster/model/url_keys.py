"""The keys of `read` for an API, or for files over HTTP(S) and S3."""

import re
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import BeforeValidator, Field, field_validator, model_validator

from bolster.durations import seconds_of
from bolster.model.keys import Keys
from bolster.settings.section import VARIABLE, refuse

_SECRET_HEADER = r"(?i)auth(?!or\b)|token|secret|key|cookie|passw|session|credential|signature|jwt"
_SECRET_PARAMETER = (
    r"(?i)key|auth|authorization|sig|pwd|pass|jwt|appid|(?!.*(page|next|continuation|sync)).*token"
    r"|.*(api|access|app|auth|subscription|private|secret|license|user).?key"
    r"|.*(secret|password|passwd|signature|credential)"
)
USE_A_VARIABLE = (
    "A wrapper's text is kept in the catalogue. "
    "Put the secret in an environment variable, and write ${NAME} in its place"
)
Seconds = Annotated[float, BeforeValidator(seconds_of), Field(lt=10**14)]
_Name = Annotated[str, Field(min_length=1)]


def without_secrets(url: str) -> str:
    """The URL with *** for each password or token that is written out in it."""

    def login(found: re.Match[str]) -> str:
        # Alone, or before an empty password, a user's name is a token.
        user, _, password = found[1].partition(":")
        return found[0] if re.fullmatch(VARIABLE, password or user) else "://***@"

    def parameter(found: re.Match[str]) -> str:
        is_secret = re.fullmatch(_SECRET_PARAMETER, unquote(found[1]))
        return f"{found[1]}=***" if is_secret and not re.search(VARIABLE, found[2]) else found[0]

    # A password may hold a slash that should have been escaped; a port is no password.
    url = re.sub(rf"://([^/?#]*|[^/?#:\[]*:(?!(?:\d+|{VARIABLE})[/?#]).*)@", login, url, count=1)
    return re.sub(r"(?<=[?&;])([^=&;?#]+)=([^&#]+)", parameter, url)


class Paginate(Keys):
    """Values in a page's body are named by paths such as `links.next`."""

    link_header: bool = False
    next: _Name | None = None
    cursor: _Name | None = None
    parameter: _Name | None = None  # of the URL, for the cursor
    page: _Name | None = None
    offset: _Name | None = None
    start: int | None = Field(default=None, ge=0)
    more: _Name | None = None
    total: _Name | None = None
    max_pages: int = Field(default=10_000, ge=1)
    first_only: bool = False

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        ways = (self.link_header, self.next, self.cursor, self.page, self.offset, self.first_only)
        if sum(map(bool, ways)) != 1:
            raise ValueError(
                "Give one of `link_header`, `next`, `cursor`, `page`, `offset` and `first_only`"
            )
        if bool(self.cursor) != bool(self.parameter):
            raise ValueError("Give `cursor` with `parameter`, its name in the next page's URL")
        if self.start is not None and not (self.page or self.offset):
            raise ValueError("Give `start` only with `page` or `offset`")
        if self.page and self.start is None:  # a wrong guess would skip a page, or repeat one
            raise ValueError("Give `start`, the number of the API's first page: 0 or 1")
        return self


class S3(Keys):
    endpoint: _Name | None = None
    region: str | None = Field(default=None, pattern=rf"^([\w-]+|{VARIABLE})$")
    access_key: str | None = None
    secret_key: str | None = None
    session_token: str | None = None
    anonymous: bool = False

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for key in ("access_key", "secret_key", "session_token"):
            if (value := getattr(self, key)) is not None and not re.fullmatch(VARIABLE, value):
                refuse((key,), "***", USE_A_VARIABLE)
        if self.endpoint:
            _check_url(("endpoint",), self.endpoint, ("http", "https"))
        if bool(self.access_key) != bool(self.secret_key):
            raise ValueError("Give both `access_key` and `secret_key`, or neither")
        if (self.session_token and not self.access_key) or (self.anonymous and self.access_key):
            raise ValueError("Give `session_token` only with the keys, and `anonymous` without")
        return self


def _check_url(keys: tuple[str, ...], url: str, schemes: tuple[str, ...]) -> None:
    if (shown := without_secrets(url)) != url:
        refuse(keys, shown, USE_A_VARIABLE)
    if not re.fullmatch(rf"(?i)(({'|'.join(schemes)})://[^/?#]|{VARIABLE})[^\0-\x1f]*", url):
        refuse(keys, url, f"Write one line that starts with {':// or '.join(schemes)}://")


class UrlKeys(Keys):
    url: str | None = None
    headers: dict[str, str] = {}
    paginate: Paginate | None = None
    s3: S3 | None = None
    max_age: Seconds | None = None
    timeout: Seconds = Field(default=30, gt=0, le=86400)
    retries: int = Field(default=3, ge=0, le=10)

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url is not None:
            _check_url((), url, ("http", "https", "s3"))
        return url

    @field_validator("headers", mode="before")
    @classmethod
    def _are_headers(cls, headers: Any) -> Any:
        for name, value in headers.items() if isinstance(headers, dict) else ():
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                refuse((), "***", "Write each header as `Name: value`")
            if not isinstance(value, str) or not re.fullmatch(r"[ -~]*", value):
                refuse((name,), "***", "Write one line of ASCII text, in quotes")
            if re.search(_SECRET_HEADER, name) and not re.search(VARIABLE, value):
                refuse((name,), "***", USE_A_VARIABLE)
        return headers

    @field_validator("paginate", mode="before")
    @classmethod
    def _spelt_out(cls, value: Any) -> Any:
        if value in ("link_header", "first_only"):
            return {value: True}
        if isinstance(value, str):
            raise ValueError("Write link_header, first_only, or keys as in {next: links.next}")
        return value

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        """A key that does nothing is a mistake."""
        url = (self.url or "").lower()
        for_http = "a read.url that starts with http:// or https://"
        rules = {
            "headers": (url.startswith(("http", "$")), for_http),
            "paginate": (url.startswith(("http", "$")), for_http),
            "s3": (url.startswith(("s3", "$")), "a read.url that starts with s3://"),
            "retries": (bool(url), "read.url"),
            "timeout": (bool(url), "read.url"),
            "max_age": (not getattr(self, "path", ""), "read.url or read.database"),
        }
        for key, (applies, needed) in rules.items():
            if key in self.model_fields_set and not applies:
                refuse((key,), "set", f"Remove it: it is only for {needed}")
        return self
