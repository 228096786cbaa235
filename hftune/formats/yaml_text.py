"""YAML as nodes, which keep their lines and leave every scalar as it was typed."""

import yaml

from hftune.core.errors import InputError

_MAX_DEPTH, _MAX_ALIASES = 20, 100


class _Composer(yaml.SafeLoader):
    def __init__(self, source: str, text: str) -> None:
        super().__init__(text)
        self._source, self._depth, self._aliases = source, 0, 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._depth, self._aliases = self._depth + 1, self._aliases + self.check_event(yaml.AliasEvent)
        is_deep = self._depth > _MAX_DEPTH
        if is_deep or self._aliases > _MAX_ALIASES:
            found = f"is nested more than {_MAX_DEPTH} deep" if is_deep else f"has more than {_MAX_ALIASES} aliases"
            raise InputError(self._source, f"the YAML {found}; write plain keys and values", self.line + 1)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def compose_mapping(source: str, text: str) -> list[tuple[str, yaml.Node, int]]:
    """Parse a YAML mapping, and return each key with its value and line."""
    try:
        root = _Composer(source, text).get_single_node()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(source, f"this is not YAML: {error.problem}; check the quotes and indentation", line) from None
    except yaml.YAMLError:
        raise InputError(source, "this is not YAML; write lines of `key: value`") from None
    return [] if root is None else mapping_items(source, root)


def mapping_items(source: str, node: yaml.Node) -> list[tuple[str, yaml.Node, int]]:
    if not isinstance(node, yaml.MappingNode) or not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
        raise InputError(source, "this is not a YAML mapping; write lines of `key: value`", node.start_mark.line + 1)
    return [(key.value, value, key.start_mark.line + 1) for key, value in node.value]
