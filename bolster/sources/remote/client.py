"""One HTTP download: redirects, retries and whole bodies.

No message quotes what a server or a library said, since either may repeat a secret.
"""

import base64
import gzip
import logging
import os
import shutil
import ssl
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from http.client import responses
from pathlib import Path

import httpx
from httpx_retries import Retry

from bolster.errors import SourceError
from bolster.model.url_keys import UrlKeys
from bolster.sources.remote.address import header_value, http_url, is_http, is_listed, origin
from bolster.variables import concealed

LONGEST_WAIT = 60  # seconds, before one retry
_MOST_REDIRECTS = 10
_RETRIED = (408, 429, 500, 502, 503, 504)
_FINE = (200, 203, 204, 304)
_CUT_OFF = (httpx.RemoteProtocolError, httpx.ReadError, EOFError)
_USUAL_HEADERS = {"User-Agent": "bolster", "Accept": "*/*", "Accept-Encoding": "gzip"}
Conditions = Callable[[httpx.URL], Mapping[str, str]]

# These libraries log URLs and headers. Others in the process may use them, and keep their logs.
_is_fetching = ContextVar("is_fetching", default=False)
for _name in (
    "httpx",
    "httpcore.connection",
    "httpcore.http11",
    "httpcore.proxy",
    "httpcore.socks",
):
    logging.getLogger(_name).addFilter(lambda _: not _is_fetching.get())


@lru_cache(maxsize=1)
def _trust(*variables: str | None) -> ssl.SSLContext:
    """Loading the certificates takes longer than most requests."""
    return httpx.create_ssl_context()


@contextmanager
def connect(read: UrlKeys, hosts: tuple[str, ...]) -> Iterator["Client"]:
    token = _is_fetching.set(True)
    try:
        trust = _trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        with httpx.Client(verify=trust, timeout=read.timeout) as session:
            yield Client(session, read, hosts)
    finally:
        _is_fetching.reset(token)


@dataclass(frozen=True)
class Reply:
    url: httpx.URL  # after redirects
    status: int
    headers: httpx.Headers


class Client:
    def __init__(self, session: httpx.Client, read: UrlKeys, hosts: tuple[str, ...]) -> None:
        self._session, self._read = session, read
        url = http_url(str(read.url))
        self.url = url.copy_with(userinfo=b"")
        self._headers = httpx.Headers({k: header_value(k, v) for k, v in read.headers.items()})
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers.setdefault("Authorization", f"Basic {login}")
        # Any wrapper on a listed host may have arrived over HTTP; nothing else tells.
        self._hosts = hosts if is_listed(*origin(url)[1:], hosts) else None

    def follow(self, base: httpx.URL, link: str, name: str) -> httpx.URL:
        """Where a redirect or a next link leads, if the wrapper may go there."""
        url = None
        with suppress(httpx.InvalidURL, ValueError):
            joined = base.join(link).copy_with(userinfo=b"")
            url = joined if is_http(joined) else None
        if url is None:
            raise SourceError(f"{name} leads to something that is no HTTP URL", "Check the API.")
        if (base.scheme, url.scheme) == ("https", "http"):
            remedy = "Have the server give https:// links, or page by number or offset."
            raise SourceError(f"{name} leads from https:// to http://", remedy)
        _, host, port = origin(url)
        if self._hosts is not None and not is_listed(host, port, self._hosts):
            written = [str(self._read.url), *self._read.headers.values()]
            shown = concealed(f"{host}:{port}", written)
            remedy = "Add it to sandbox.hosts in bolster.toml."
            raise SourceError(f"{name} leads to {shown}, which is not an allowed host", remedy)
        return url

    def head(self, url: httpx.URL, name: str) -> Reply | None:
        """None if the server gives no plain answer to it."""
        with suppress(httpx.HTTPError, SourceError, UnicodeError):
            response = self._send("HEAD", url, name, None)
            response.close()
            if response.status_code == 200:
                return Reply(response.url, 200, response.headers)
        return None

    def get(
        self, url: httpx.URL, name: str, target: Path, conditions: Conditions | None = None
    ) -> Reply:
        """Writes the whole body to `target`. Messages call the URL `name`."""
        # The policy alone is used: its transport cannot retry a body that breaks off.
        retry = Retry(total=self._read.retries, backoff_factor=0.2, max_backoff_wait=LONGEST_WAIT)
        while True:
            outcome: httpx.Response | Exception
            try:
                with closing(self._send("GET", url, name, conditions)) as outcome:
                    status = outcome.status_code
                    if status in _FINE and (status != 304 or _is_conditional(outcome.request)):
                        _save(outcome, target, name)
                        return Reply(outcome.url, status, outcome.headers)
                failure = self._refusal(outcome, name)
                may_pass = status in _RETRIED or "Retry-After" in outcome.headers
                if (wait := _asked_wait(retry, outcome)) > LONGEST_WAIT:
                    remedy = "Ask again then, and set read.max_age to fetch less often."
                    raise SourceError(f"{failure.cause}, and asks to wait {wait:.0f} s", remedy)
            except (httpx.HTTPError, EOFError, UnicodeError) as error:
                outcome, failure = error, self._breakdown(error, name)
                may_pass = isinstance(error, EOFError) or retry.is_retryable_exception(error)
            if not may_pass or retry.is_exhausted():
                tries = f" ({retry.attempts_made + 1} tries)" if retry.attempts_made else ""
                raise SourceError(failure.cause + tries, failure.remedy)
            retry = retry.increment()
            retry.sleep(outcome)

    def _send(
        self, method: str, url: httpx.URL, name: str, conditions: Conditions | None
    ) -> httpx.Response:
        for _ in range(_MOST_REDIRECTS + 1):
            headers = httpx.Headers(_USUAL_HEADERS)
            if origin(url) == origin(self.url):
                headers.update(self._headers)
            headers.update(conditions(url) if conditions else {})
            # Not built by the session, which would add the cookies of another port.
            response = self._session.send(httpx.Request(method, url, headers=headers), stream=True)
            if not response.has_redirect_location:
                return response
            response.close()
            url = self.follow(url, response.headers["Location"], name)
        raise SourceError(f"{name} redirects more than {_MOST_REDIRECTS} times", "Check read.url.")

    def _refusal(self, response: httpx.Response, name: str) -> SourceError:
        status = response.status_code
        cause = f"{name} answered {status} {responses.get(status, '')}".strip()
        if status in _RETRIED:
            return SourceError(cause, "Ask again later, or raise read.retries.")
        if status not in (401, 403):
            keys = "read.url and read.paginate" if self._read.paginate else "read.url"
            return SourceError(cause, f"Check {keys}.")
        if self._headers and origin(response.url) != origin(self.url):
            cause += " from another origin, to which headers are never sent"
            return SourceError(cause, "Give that origin in read.url.")
        return SourceError(cause, "Check read.headers, and the variables that hold credentials.")

    def _breakdown(self, error: Exception, name: str) -> SourceError:
        if isinstance(error, httpx.TimeoutException):
            cause = f"{name} was silent for {self._read.timeout:g} s"
            return SourceError(cause, "Check the server, or raise read.timeout.")
        if isinstance(error, _CUT_OFF):
            return SourceError(f"the reply of {name} was cut off or garbled", "Ask again.")
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            remedy = "Check the host's name, or name its authority's file in SSL_CERT_FILE."
            return SourceError(f"the certificate of {name} is not trusted", remedy)
        return SourceError(
            f"{name} cannot be reached", "Check read.url, and that the server is up."
        )


def _is_conditional(request: httpx.Request) -> bool:
    return "If-None-Match" in request.headers or "If-Modified-Since" in request.headers


def _asked_wait(retry: Retry, response: httpx.Response) -> float:
    try:
        return retry.parse_retry_after(response.headers.get("Retry-After", ""))
    except ValueError:
        return 0


def _save(response: httpx.Response, target: Path, name: str) -> None:
    """The body is unpacked here, since httpx takes a gzip stream that ends early for whole."""
    with target.open("wb") as out:
        out.writelines(response.iter_raw())
    coding = response.headers.get("Content-Encoding", "").lower()
    if coding in ("", "identity") or response.status_code in (204, 304):
        return
    if coding not in ("gzip", "x-gzip"):
        if coding.startswith(("br", "deflate", "zstd", "compress", "gzip")):
            remedy = "Set the header Accept-Encoding: identity."
            raise SourceError(f"{name} is sent in another coding than gzip", remedy)
        return  # servers put a character set here
    packed = target.replace(target.with_suffix(".gz"))
    try:
        with gzip.open(packed) as stream, target.open("wb") as out:
            shutil.copyfileobj(stream, out)
    except (gzip.BadGzipFile, zlib.error) as error:
        raise EOFError from error
    finally:
        packed.unlink()
