"""Behind a reverse proxy: the path prefix, and the forwarded headers of those that are trusted."""

import ipaddress
import re
from functools import lru_cache
from wsgiref.types import WSGIEnvironment

from bolster.settings.server import PREFIX, Server

_FORWARDED = ("FOR", "HOST", "PROTO", "PREFIX", "PORT", "SERVER")
_SIGNS = frozenset(
    {"HTTP_FORWARDED", "HTTP_VIA", "HTTP_X_REAL_IP", *(f"HTTP_X_FORWARDED_{x}" for x in _FORWARDED)}
)


def is_forwarded(environ: WSGIEnvironment) -> bool:
    """Anyone can claim so, and gains nothing by it."""
    return not environ.keys().isdisjoint(_SIGNS)


class Proxy:
    def __init__(self, settings: Server) -> None:
        self._prefix, self._trusted = settings.prefix, settings.trusted_proxies
        self._trusts = lru_cache(1024)(self._is_trusted)

    def apply(self, environ: WSGIEnvironment) -> None:
        """Makes the request the one that the client sent. The proxy may strip the prefix or not."""
        prefix = self._prefix
        if self._trusted and self._trusts(environ.get("REMOTE_ADDR", "")):
            prefix = self._unwrap(environ) or prefix
        if prefix:
            path = environ["PATH_INFO"]
            if path == prefix or path.startswith(prefix + "/"):
                environ["PATH_INFO"] = path.removeprefix(prefix)
            environ["SCRIPT_NAME"] = prefix

    def _is_trusted(self, address: str) -> bool:
        try:
            return any(ipaddress.ip_address(address) in each for each in self._trusted)
        except ValueError:
            return False

    def _unwrap(self, environ: WSGIEnvironment) -> str:
        """Each proxy appends, so that what comes before its value is the client's own claim."""

        def listed(name: str) -> list[str]:
            return [each.strip() for each in environ.get(f"HTTP_X_FORWARDED_{name}", "").split(",")]

        client = next((each for each in reversed(listed("FOR")) if not self._trusts(each)), "")
        environ["REMOTE_ADDR"] = client[:64] or environ["REMOTE_ADDR"]
        if host := listed("HOST")[-1]:
            environ["HTTP_HOST"] = host
        if (scheme := listed("PROTO")[-1].lower()) in ("http", "https"):
            environ["wsgi.url_scheme"] = scheme
        prefix = listed("PREFIX")[-1].rstrip("/")
        return prefix if re.fullmatch(PREFIX, prefix) else ""
