"""XPath regular expressions, in the engine's dialect (RE2)."""

import re

from bolster.errors import InvalidInput, Unsupported

MAX_LENGTH = 100_000
MAX_CLASSES = 1000  # the engine spells each one out, and cannot be stopped meanwhile
_NAME_START = r"\p{L}_:"
_NAME = _NAME_START + r"\p{Nd}\p{M}.\-"
# XPath's classes are Unicode-wide; RE2's are ASCII. Each is given as the inside of [...].
_CLASSES = {
    "d": r"\p{Nd}",
    "D": r"\P{Nd}",
    "w": r"\p{L}\p{M}\p{N}\p{S}",
    "W": r"\p{P}\p{Z}\p{C}",
    "s": r" \t\n\r",
    "S": r"\x00-\x08\x0b\x0c\x0e-\x1f!-\x{10ffff}",
    "i": _NAME_START,
    "c": _NAME,
}
_PIECE = re.compile(r"\\[pP]\{[^}]*\}|\\.|.", re.DOTALL)
_WORDS = re.compile(r"{0}(?:\.\*{0})+".format(r"[^\\.^$|?*+()\[\]{}%_]{3,}"))


def sieve(pattern: str, flags: str) -> str | None:
    """For words in order, a LIKE pattern that all matches fit. It rules rows out much sooner."""
    is_plain = not flags.strip("m") and _WORDS.fullmatch(pattern)
    return f"%{pattern.replace('.*', '%')}%" if is_plain else None


def translate(pattern: str, flags: str) -> str:
    if len(pattern) > MAX_LENGTH or len(re.findall(r"\\[dDwWicpP]", pattern)) > MAX_CLASSES:
        most = f"{MAX_LENGTH:,} characters and {MAX_CLASSES:,} classes such as \\w"
        raise InvalidInput(f"A regular expression may have {most}", "Shorten it.")
    if unknown := set(flags) - set("smixq"):
        raise InvalidInput(f"'{min(unknown)}' is not a regex flag", "Use s, m, i, x or q.")
    modes = "".join(flag for flag in ("i" if "q" in flags else "ims") if flag in flags)
    body = _quoted(pattern) if "q" in flags else "".join(_pieces(pattern, flags))
    return f"(?{modes}){body}" if modes else body


def _quoted(text: str) -> str:
    return re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", text)


def _pieces(pattern: str, flags: str) -> list[str]:
    pieces: list[str] = []
    in_class = False
    for piece in _PIECE.findall(pattern):
        escaped = piece[1:] if piece[0] == "\\" else ""
        if in_class and piece == "[" and pieces[-1] == "-":
            raise _refusal("Subtracting character classes")
        if escaped in tuple("123456789"):
            raise _refusal("A back-reference")
        if escaped[1:].startswith("{Is") or escaped in ("I", "C"):
            raise _refusal(f"'{piece}'")
        if escaped in _CLASSES:
            pieces.append(_CLASSES[escaped] if in_class else f"[{_CLASSES[escaped]}]")
        elif in_class or not ("x" in flags and piece in " \t\n\r"):
            any_character = piece == "." and not in_class and "s" not in flags
            pieces.append(r"[^\n\r]" if any_character else piece)
        in_class = piece != "]" if in_class else piece == "["
    return pieces


def _refusal(feature: str) -> Unsupported:
    return Unsupported(
        f"{feature} is not supported in regular expressions", "Write the pattern without it."
    )


def translate_replacement(replacement: str, pattern: str, flags: str) -> str:
    """`$1` becomes `\\1`. A group that the pattern lacks stands for nothing."""
    if "q" in flags:
        return replacement.replace("\\", "\\\\")
    groups = len(re.findall(r"\((?!\?)", re.sub(r"\\.|\[(?:\\.|[^\]])*\]", "", pattern)))

    def one(found: re.Match[str]) -> str:
        piece = found[0]
        if len(piece) == 1:
            cause = f"The replacement '{replacement}' has a stray '{piece}'"
            raise InvalidInput(cause, "Write $1 for a group, and put a backslash before $ or \\.")
        if piece[0] == "\\":
            return "$" if piece == r"\$" else piece
        if 10 <= int(piece[1:3]) <= groups:
            raise _refusal("Referring to a group past the ninth")
        return ("\\" + piece[1] if int(piece[1]) <= groups else "") + piece[2:]

    return re.sub(r"\\[\\$]|\$[0-9]{1,2}|[\\$]", one, replacement)
