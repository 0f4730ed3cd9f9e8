"""One webhook request: signed as Standard Webhooks specifies, in a body that Slack takes too."""

import base64
import hmac
import html
import json
import time
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from bolster.catalog.events import Attachment, Event, News, with_members
from bolster.errors import SourceError
from bolster.settings.alerts import Webhook
from bolster.variables import expand

_TIMEOUT = 10  # seconds
_LONGEST_TEXT = 3000  # characters; Slack splits much longer messages
_ABOUT_EVENT = (400, 413, 422)


@dataclass(frozen=True, slots=True)
class Failure:
    cause: str  # it never quotes the URL or the reply, which may hold secrets
    is_about_event: bool = False
    retry_after: float = 0


def wants(hook: Webhook, news: News) -> bool:
    if hook.only_breaking and not news.data.get("breaking", True):
        return False
    if (rule := news.data.get("rule")) and not any(fnmatchcase(rule, each) for each in hook.rules):
        return False
    return any(fnmatchcase(news.type, pattern) for pattern in hook.events)


def post(hook: Webhook, event: Event, attachment: Attachment | None = None) -> Failure | None:
    """With urllib, because httpx logs each URL, and Slack's URLs are secrets."""
    from http.client import HTTPException
    from urllib import request

    body = _body(event, attachment)
    try:
        url = expand(hook.url.get_secret_value()).strip()
        if urlsplit(url).scheme not in ("http", "https"):
            return Failure("its URL is not an http or https one")
        opener = request.OpenerDirector()  # with no handler for redirects
        opener.add_handler(request.HTTPHandler())
        opener.add_handler(request.HTTPSHandler())
        if urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
            opener.add_handler(request.ProxyHandler())
        sent = request.Request(url, body, _headers(hook, event, body))
        with opener.open(sent, timeout=_TIMEOUT) as reply:
            status, wait = reply.status, reply.headers.get("Retry-After", "")
    except SourceError as error:
        return Failure(error.cause)
    except ValueError:
        return Failure("its URL, its secret or a header is not valid")
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        said = getattr(reason, "strerror", None) or type(reason).__name__
        return Failure(f"the receiver cannot be reached ({said.partition(':')[0]})")
    if 200 <= status < 300:
        return None
    seconds = float(wait) if wait.isdecimal() else 0
    return Failure(f"the receiver answered {status}", status in _ABOUT_EVENT, seconds)


def _body(event: Event, attachment: Attachment | None) -> bytes:
    """Slack reads `<`, `>` and `&` as mentions and links even where its markup is off."""
    document = json.loads(event.document)
    text = html.escape(
        (attachment.text if attachment else document["text"])[:_LONGEST_TEXT], quote=False
    )
    plain = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return with_members({**document, "text": text, **plain}, attachment).encode()


def _headers(hook: Webhook, event: Event, body: bytes) -> dict[str, str]:
    id, timestamp = f"msg_{event.key}", str(int(time.time()))
    headers = {name: expand(value).strip() for name, value in hook.headers.items()}
    headers |= {"Content-Type": "application/json", "User-Agent": "Bolster"}
    headers |= {"webhook-id": id, "webhook-timestamp": timestamp}
    if hook.secret:
        secret = expand(hook.secret.get_secret_value()).strip()
        is_encoded = secret.startswith("whsec_")
        key = base64.b64decode(secret[6:] + "==") if is_encoded else secret.encode()
        signature = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
        headers["webhook-signature"] = "v1," + base64.b64encode(signature).decode()
    return headers
