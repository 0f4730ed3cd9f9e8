"""A reply may repeat a token, and a message about its data would then quote it."""

import os
import re
from urllib.parse import quote

from bolster.model.url_keys import UrlKeys
from bolster.sources.files import VARIABLE

_SHORTEST = 4  # characters; replacing less would garble the message
_START = 8  # characters that tell a value, where a message cuts it short


def concealed(text: str, read: UrlKeys) -> str:
    """The text with ${NAME} wherever it shows a variable of the URL or the headers."""
    for name in VARIABLE.findall(" ".join([read.url or "", *read.headers.values()])):
        value = os.environ.get(name, "").strip()
        forms = (value, quote(value, safe="", errors="surrogateescape"))
        for form in forms if len(value) >= _SHORTEST else ():
            text = text.replace(form, f"${{{name}}}")
            for cut in re.findall(rf"({re.escape(form[:_START])}.*?)\.\.\.", text):
                if form.startswith(cut):
                    text = text.replace(cut, f"${{{name}}}")
    return text
