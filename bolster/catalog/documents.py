"""YAML and validation errors, each at its line."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from bolster.errors import InvalidInput, did_you_mean

Keys = tuple[str, ...]
Model = TypeVar("Model", bound=BaseModel)
MAX_LENGTH = 1_000_000
_MAX_DEPTH = 20
_MAX_VALUES = 200_000


@dataclass
class YamlDocument:
    """Every scalar is kept as the text that was typed, so that `NO` and `007` stay themselves."""

    data: Any = None
    nodes: dict[Keys, yaml.Node] = field(default_factory=dict)
    lines: dict[Keys, int] = field(default_factory=dict)
    _size: int = 0

    @classmethod
    def parse(cls, text: str, path: str) -> "YamlDocument":
        if len(text) > MAX_LENGTH:
            raise InvalidInput(f"It is over {MAX_LENGTH:,} characters long", "Split it.", file=path)
        document = cls()
        try:
            root = yaml.compose(text, yaml.BaseLoader)
            document.data = document._plain(root, ()) if root else {}
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            remedy = "Check the indentation, and put a value with ': ', '#' or '*' in quotes."
            raise InvalidInput(
                f"Not valid YAML: {error.problem}", remedy, file=path, line=line
            ) from error
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
            line = text.count("\n", 0, getattr(error, "position", 0)) + 1
            cause = "Not valid YAML: it has a control character, or is nested too deeply"
            raise InvalidInput(cause, "Save it as plain text.", file=path, line=line) from error
        return document

    def _plain(self, node: yaml.Node, keys: Keys) -> Any:
        self._size += 1
        if len(keys) > _MAX_DEPTH or self._size > _MAX_VALUES:
            raise yaml.MarkedYAMLError(
                problem="it is too deep or large", problem_mark=node.start_mark
            )
        self.nodes[keys] = node
        if isinstance(node, yaml.ScalarNode):
            if re.search("[\ud800-\udfff]", node.value):
                problem = "an escape stands for half a character"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            is_null = not node.style and node.value in ("", "~", "null")
            return None if is_null and "null_values" not in keys else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*keys, str(i))) for i, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                problem = (
                    f"'{key.value}' is given twice"
                    if isinstance(key.value, str)
                    else "a key is not text"
                )
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            self.lines[(*keys, key.value)] = key.start_mark.line + 1
            mapping[key.value] = self._plain(value, (*keys, key.value))
        return mapping

    def line(self, keys: Keys) -> int:
        """Of the key, or of the nearest key above it that was written."""
        return next(
            (self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), 1
        )


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(text: str) -> str:
    """JSON is rewritten as readable YAML. Any other text is left as it is."""
    try:
        data = json.loads(text, parse_float=str)
    except (ValueError, RecursionError):
        return text
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def validated(
    model: type[Model], data: Any, path: str, line: Callable[[Keys], int | None]
) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes the right one missing. The first is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        keys = tuple(map(str, first["loc"]))
        name = ".".join(keys)
        if first["type"] == "extra_forbidden":
            known = _known_keys(model, keys[:-1])
            cause = f"'{name}' is not a known key"
            remedy = did_you_mean(keys[-1], known, f"The keys here are: {', '.join(known)}.")
        elif first["type"] == "missing":
            cause, remedy = f"'{name}' is missing", "Add it."
        elif first["type"] in ("model_type", "dict_type"):
            cause, remedy = f"'{name or path}' has no keys", "Write it as lines of `key: value`."
        else:
            cause = f"'{name}' is {first['input']!r}"
            remedy = first["msg"].replace("Input", "It").replace("Value error, ", "") + "."
        raise InvalidInput(cause, remedy, file=path, line=line(keys)) from error


def _known_keys(model: Any, keys: Keys) -> list[str]:
    for key in keys:
        # A key is a field of a model, or else names an entry of a dict of models.
        model = (
            model.model_fields[key].annotation
            if hasattr(model, "model_fields")
            else get_args(model)[-1]
        )
        if type(None) in get_args(model):
            model = get_args(model)[0]
    return list(model.model_fields)
