"""Who may ask: the Host header, the token, and CORS."""

import hmac
import ipaddress
import re
from dataclasses import dataclass

from flask import Response, request

from bolster.errors import Forbidden, Unauthorized
from bolster.results.answer import PARTIAL_HEADER, RELEASE_HEADER, WARNING_HEADER
from bolster.server import console
from bolster.settings import Server


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Guard:
    settings: Server
    token: str

    def check(self) -> None:
        """A page can reach a local server through a name of its own, which Host then shows."""
        given = request.headers.get("Host", "localhost").lower()
        found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?", given)
        host = (found[1] or found[2]) if found else given
        local = is_loopback(self.settings.host)
        known = host in (
            name.lower() for name in (*self.settings.allowed_hosts, self.settings.host)
        )
        if not (known or is_loopback(host) or (not local and _is_address(host))):
            remedy = "Add it to server.allowed_hosts in bolster.toml."
            raise Forbidden(f"This server does not answer to the name '{host}'", remedy)
        if request.method == "OPTIONS" or request.path == "/health" or console.is_public():
            return
        changes = request.path.startswith("/api") and request.method not in ("GET", "HEAD")
        if (changes or not local) and not self._has_token():
            remedy = "Send `Authorization: Bearer TOKEN`; see .bolster/token, or BOLSTER_TOKEN."
            raise Unauthorized("The token is missing or wrong", remedy)

    def _has_token(self) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        sent = given.strip().encode("latin-1", "replace")  # WSGI gives a header's bytes as Latin-1
        return scheme.lower() == "bearer" and hmac.compare_digest(sent, self.token.encode())

    def finish(self, response: Response) -> Response:
        response.headers["X-Content-Type-Options"] = "nosniff"
        origin, allowed = request.headers.get("Origin"), self.settings.cors_origins
        if allowed:
            response.vary.add("Origin")
        if origin and (origin in allowed or "*" in allowed):
            response.access_control_allow_origin = origin
            response.headers["Access-Control-Allow-Methods"] = "GET, POST, PUT, DELETE"
            response.headers["Access-Control-Allow-Headers"] = "Accept, Authorization, Content-Type"
            response.headers["Access-Control-Expose-Headers"] = (
                f"{PARTIAL_HEADER}, {RELEASE_HEADER}, {WARNING_HEADER}"
            )
        return response
