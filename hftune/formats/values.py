"""Single feature values, as tables and score files write them."""

import re

from hftune.errors import InputError, quoted
from hftune.spaces.nbest import MAX_VALUE

_WORDS = dict.fromkeys(("true", "yes", "pass", "passed"), 1.0) | dict.fromkeys(("false", "no", "fail", "failed"), 0.0)
_TENSOR = re.compile(r"tensor\(([^,()]*)(?:,.*)?\)")  # as PyTorch prints a number, and so ESPnet
_NUMERAL = re.compile(r"[-+−]?(?:[0-9.,]*[0-9]\.?(?:e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)


def looks_like_number(value: object) -> bool:
    """Also true of those that `parse_value` refuses, so that they don't pass for text."""
    if not isinstance(value, str):
        return isinstance(value, int | float)
    value = value.strip()
    return bool(_NUMERAL.fullmatch(value) or _TENSOR.fullmatch(value)) or value.lower() in _WORDS


def as_number(value: object) -> float | None:
    """None unless it is a number within range."""
    if isinstance(value, str):
        text = value.strip().replace("−", "-")
        try:
            value = float(text) if "_" not in text else None
        except ValueError:
            return as_number(tensor[1]) if (tensor := _TENSOR.fullmatch(text)) else _WORDS.get(text.lower())
    return float(value) if isinstance(value, int | float) and abs(value) <= MAX_VALUE else None


def parse_value(value: object, name: str, path: str, line: int) -> float:
    if (number := as_number(value)) is not None:
        return number
    if value is None or not str(value).strip():
        raise InputError(path, f"{name} has no value; give every candidate a number for it", line)
    remedy = "write decimals with a point" if "," in str(value) else f"write a finite number within ±{MAX_VALUE:g}"
    raise InputError(path, f"{name} is {quoted(str(value))}; {remedy}", line)
