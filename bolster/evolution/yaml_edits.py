"""Changing one value of a wrapper's file, and leaving its comments and layout as they are."""

from typing import Any

import yaml

from bolster.catalog.documents import Keys, YamlDocument
from bolster.catalog.spelling import block, flow


def _nodes(text: str) -> dict[Keys, yaml.Node]:
    return YamlDocument.parse(text, "").nodes


def span(text: str, keys: Keys) -> tuple[int, int]:
    node = _nodes(text)[keys]
    return node.start_mark.index, _end(text, node)


def _end(text: str, node: yaml.Node) -> int:
    """A block's own mark lies after the comments and empty lines that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end(text, last[1] if isinstance(node, yaml.MappingNode) else last)
    return len(text[: node.end_mark.index].rstrip())


def with_value(text: str, keys: Keys, value: Any) -> str:
    """The mappings on the way to it are made where they are missing."""
    nodes = _nodes(text)
    depth = max(n for n in range(len(keys)) if keys[:n] in nodes)
    parent = nodes[keys[:depth]]
    assert isinstance(parent, yaml.MappingNode)
    if keys in nodes:
        key, node = next(pair for pair in parent.value if pair[0].value == keys[-1])
        written = flow(value) if parent.flow_style else block(value)
        is_below: bool = node.start_mark.line > key.end_mark.line
        start = key.end_mark.index if is_below else node.start_mark.index
        return text[:start] + ": " * is_below + written + text[_end(text, node) :]
    for inner in reversed(keys[depth + 1 :]):
        value = {inner: value}
    return _with_entry(text, parent, keys[depth], value, is_root=depth == 0)


def _with_entry(text: str, parent: yaml.MappingNode, key: str, value: Any, is_root: bool) -> str:
    if parent.flow_style:
        at = _end(text, parent.value[-1][1]) if parent.value else parent.start_mark.index + 1
        return f"{text[:at]}{', ' * bool(parent.value)}{flow(key)}: {flow(value)}{text[at:]}"
    indent = " " * parent.start_mark.column
    lines = f"{indent}{flow(key)}: {block(value)}"
    if is_root and isinstance(value, dict):
        entries = (f"\n{indent}  {flow(name)}: {block(each)}" for name, each in value.items())
        lines = f"{indent}{key}:{''.join(entries)}"
    pairs = parent.value
    if is_root and key == "source":
        at = pairs[0][0].start_mark.index - len(indent)
        return f"{text[:at]}{lines}\n{text[at:]}"
    if is_root and len(pairs) > 1 and pairs[-1][0].value == "view":  # which stays last
        pairs = pairs[:-1]
    at = (text + "\n").index("\n", _end(text, pairs[-1][1]))
    return f"{text[:at]}\n{lines}{text[at:]}"


def with_keys_renamed(text: str, keys: Keys, names: dict[str, str]) -> str:
    """All at once, so that two may change places."""
    parent = _nodes(text).get(keys)
    for key, _ in reversed(parent.value) if isinstance(parent, yaml.MappingNode) else ():
        if key.value in names:
            text = (
                text[: key.start_mark.index] + flow(names[key.value]) + text[key.end_mark.index :]
            )
    return text
