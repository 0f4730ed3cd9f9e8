"""The keys of `read` for an API, or for files over HTTP(S) and S3."""

from bolster.model.keys import Keys


class UrlKeys(Keys):
    url: str | None = None
