"""`read.records` for JSON and Parquet: a dotted path, or plain JSONPath."""

import re

from bolster.errors import InvalidInput

Step = str | int | None  # a key, a position in an array, or every member
_STEP = re.compile(
    r"""\.\*|\[\s*\*\s*\]|\.?\[\s*(?P<index>\d{1,9})\s*\]
    |\.?\[\s*(?P<mark>['"])(?P<quoted>(?:\\.|(?!(?P=mark))[^\\])*)(?P=mark)\s*\]
    |\.(?P<key>[^.\[\]*]+)""",
    re.VERBOSE,
)


def is_json_path(text: str) -> bool:
    return re.match(r"\$($|[.\[])", text) is not None


def parse_records(text: str) -> tuple[Step, ...]:
    rest = text[1:] if is_json_path(text) else text if text.startswith("[") else "." + text
    steps: list[Step] = []
    while rest:
        found = _STEP.match(rest)
        if found is None:
            remedy = "Write one like data.items or $.a[*].b[*]; filter rows with `where`."
            raise InvalidInput(f"'{text}' is not a plain path, from '{rest}' on", remedy)
        if found["quoted"] is not None:
            steps.append(re.sub(r"\\(.)", r"\1", found["quoted"]))
        else:
            steps.append(int(found["index"]) if found["index"] else found["key"])
        rest = rest[found.end() :]
    return tuple(steps)
