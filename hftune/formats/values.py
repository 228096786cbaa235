"""Single scores, as tables and score files write them."""

import math
import re
from collections.abc import Iterable, Sequence

from hftune.core.errors import quoted
from hftune.spaces.features import FeatureNames, Gap
from hftune.spaces.lists.nbest import MAX_VALUE

_WORDS = dict.fromkeys(("true", "yes", "pass", "passed"), 1.0) | dict.fromkeys(("false", "no", "fail", "failed"), 0.0)
_WRAPPED = re.compile(r"(?:tensor|np\.\w+)\(([^,()]*)(?:,.*)?\)")  # as PyTorch, and so ESPnet, and NumPy print numbers
_GROUPED = re.compile(r"[-+]?[0-9]{1,3}(?:[ '’\u00a0\u202f][0-9]{3})+(?:[.,][0-9]+)?")
_NUMERAL = re.compile(r"[-+−]?(?:[0-9.,]*[0-9]\.?(?:e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_WITH_MARKS = re.compile(r"[-+−]?[0-9 ]*[.,][0-9.,]*[0-9]\s*%?")
_SWAP_MARKS = str.maketrans(",.", ".,")


def as_number(value: object, decimal_mark: str = "") -> float:
    """The value as a number, or NaN if it isn't one or is out of range. Commas need a known `decimal_mark`."""
    if isinstance(value, str):
        if decimal_mark != "," and "_" not in value:
            try:  # most numbers need none of the patterns below
                return number if abs(number := float(value)) <= MAX_VALUE else math.nan
            except ValueError:
                pass
        text = value.strip().replace("−", "-")
        if wrapped := _WRAPPED.fullmatch(text):
            text = wrapped[1]
        if text.endswith("%") and text.count("%") == 1:
            return as_number(text[:-1], decimal_mark) / 100
        if _GROUPED.fullmatch(text):
            text = re.sub(r"[^-+.,0-9]", "", text)
        if decimal_mark == ",":
            if text.count(".") == 1 and "," not in text:  # 1.250 may have either kind of point
                return math.nan
            text = text.translate(_SWAP_MARKS)
        if decimal_mark and _THOUSANDS.fullmatch(text):
            text = text.replace(",", "")
        try:
            value = float(text) if "_" not in text else None
        except ValueError:
            value = _WORDS.get(text.lower())
    return float(value) if isinstance(value, int | float) and abs(value) <= MAX_VALUE else math.nan


def decimal_mark(text: str) -> str:
    """The decimal mark that a number must have: a comma for -1,5, a point for 1,250.5, and "" for 1,250 or 1.250."""
    text = text.strip().rstrip("% ").replace("−", "-")
    last = max(",.", key=text.rfind)
    if last not in text or (text.count(last) == 1 and re.fullmatch(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}", text)):
        return ""
    mark = last if text.count(last) == 1 else last.translate(_SWAP_MARKS)
    return "" if math.isnan(as_number(text, mark)) else mark


def looks_like_number(text: str) -> bool:
    """Whether the text is a number, including unusable ones such as `inf` and `1,5`."""
    text = text.strip()
    return bool(_NUMERAL.fullmatch(text) or _WRAPPED.fullmatch(text)) or not math.isnan(as_number(text))


def is_unclear(text: str) -> bool:
    """Whether a text that isn't a usable number would be one with a known decimal mark."""
    return len(text) < 100 and bool(_WITH_MARKS.fullmatch(text.strip()))


def gap(value: object, name: str, path: str, line: int) -> Gap:
    """Describe a value that isn't a usable number."""
    text = "" if value is None or value != value else str(value).strip()
    if is_unclear(text):
        remedy = "write all decimals with a point, and no separators of thousands"
        return Gap(path, line, f"{name} is {quoted(text)}, whose decimal mark is unclear; {remedy}", is_missing=False)
    return Gap(path, line, f"{name} is {quoted(text)}" if text else f"{name} has no value")


def parse_value(value: object, name: str, path: str, line: int, names: FeatureNames) -> float:
    """The value as a number. If it isn't one, record a gap in `names` and return NaN."""
    if math.isnan(number := as_number(value)):
        names.add_gap(name, gap(value, name, path, line))
    return number


def parse_values(texts: Sequence[str], of: Iterable[str], path: str, line: int, names: FeatureNames) -> list[float]:
    """`parse_value` for several texts of one line. `of` has the name of each."""
    try:
        numbers = list(map(float, texts))
        if math.hypot(*numbers) < MAX_VALUE and "_" not in "".join(texts):
            return numbers
    except ValueError:
        pass
    return [parse_value(text, name, path, line, names) for text, name in zip(texts, of, strict=False)]
