"""YAML as nodes, which keep their lines and leave every scalar as it was typed."""

import yaml

from hftune.errors import InputError


def compose_mapping(source: str, text: str) -> list[tuple[str, yaml.Node, int]]:
    """Each key of the document, with its value and line."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(source, f"this is not YAML: {error.problem}; check the quotes and indentation", line) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(source, "this is not YAML; write lines of `key: value`") from None
    return [] if root is None else mapping_items(source, root)


def mapping_items(source: str, node: yaml.Node) -> list[tuple[str, yaml.Node, int]]:
    if not isinstance(node, yaml.MappingNode) or not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
        raise InputError(source, "this is no YAML mapping; write lines of `key: value`", node.start_mark.line + 1)
    return [(key.value, value, key.start_mark.line + 1) for key, value in node.value]
