"""Weights as a mapping from each name to a number or a list of numbers: JSON, YAML, or in memory."""

import json
import re
from collections.abc import Iterable

import yaml

from hftune.core.errors import InputError
from hftune.formats.weights.base import Entry, Values, Weights, WeightsFile, add_entry, parse_weight
from hftune.formats.yaml_text import compose_mapping


class JsonWeights(Weights):
    suffix = ".json"

    def __init__(self, source: str, items: Iterable[tuple[str, object, int | None]]) -> None:
        """`items` are names with their values and lines."""
        self.source, self.entries = source, {}
        self._lists: set[str] = set()
        for name, value, line in items:
            if name == "":
                raise InputError(source, "a weight has no name; give it that of its feature", line)
            parts = [value]
            if isinstance(value, str):
                parts = list(value.split()) or parts
            elif isinstance(value, Iterable) and not isinstance(value, tuple | dict):
                parts = list(value)
                self._lists.add(name)
            values = tuple(parse_weight(part, name, source, line) for part in parts)
            add_entry(self.entries, name, Entry(values, source, (line,) if line else ()))

    @staticmethod
    def read(file: WeightsFile) -> Weights | None:
        source, text, first_line, _ = file
        if not first_line.startswith("{"):
            return None
        try:
            pairs = json.loads(text, object_pairs_hook=tuple)  # as pairs, because a dict would hide repeated names
        except json.JSONDecodeError as error:
            raise InputError(source, f'{error.msg}; write JSON such as {{"LM": 0.5}}', error.lineno) from None
        except (RecursionError, ValueError):
            raise InputError(source, 'this is no flat object of numbers; write JSON such as {"LM": 0.5}') from None
        items, position, line = [], 0, 1
        keys = re.finditer(r'"(?:[^"\\]|\\.)*"(\s*:)?', text)
        for (name, value), key in zip(pairs, (key for key in keys if key[1]), strict=False):
            position, line = key.start(), line + text.count("\n", position, key.start())
            items.append((name, value, line))
        return JsonWeights(source, items)

    def as_dict(self, values: Values) -> dict[str, float | list[float]]:
        merged = self.values() | dict(values)
        return {name: v[0] if len(v) == 1 and name not in self._lists else list(v) for name, v in merged.items()}

    def render(self, values: Values) -> str:
        return json.dumps(self.as_dict(values), indent=2, ensure_ascii=False) + "\n"


class YamlWeights(JsonWeights):
    suffix = ".yaml"

    @staticmethod
    def read(file: WeightsFile) -> Weights | None:
        source, text, first_line, _ = file
        if not re.search(r"""^(---|["']|\?\s+[^\s=\d.+-]|%YAML)|:(\s|$)""", re.split(r"\s#", first_line)[0]):
            return None
        items: list[tuple[str, object, int | None]] = []
        for name, node, line in compose_mapping(source, text):
            parts = node.value if isinstance(node, yaml.SequenceNode) else [node]
            if not all(isinstance(part, yaml.ScalarNode) for part in parts):
                raise InputError(source, f"{name} holds more than numbers; write `a: 0.5` or `a: [0.1, 0.2]`", line)
            items.append(
                (name, node.value if isinstance(node, yaml.ScalarNode) else [part.value for part in parts], line)
            )
        return YamlWeights(source, items)

    def render(self, values: Values) -> str:
        weights = self.as_dict(values)
        as_typed = not any("\x85" in name for name in weights)  # unless escaped, this line break is read as a space
        return yaml.safe_dump(weights, sort_keys=False, allow_unicode=as_typed, default_flow_style=False)
