"""Lines that begin or end with a sentence's id, and judging by their shape whether they really do."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple
from weakref import WeakKeyDictionary

from hftune.core.errors import InputError, quoted
from hftune.formats.files import Input
from hftune.formats.segments import Segments, Texts

# For each layout, a string that most lines must contain, and a pattern. If the id is quoted, the text is too.
_LAYOUTS = {
    "id ||| text": ("|||", r"(?P<id>[^\s|]+)\s*(?:\|\|\|(?P<text>.*))?"),
    "id<TAB>text": (
        "\t",
        r'(?P<quote>"(?=[^\t"]+"\t".*"$))?(?P<id>[^\t]+)(?(quote)")(?:\t(?(quote)")(?P<text>.*)(?(quote)"))?',
    ),
    "id|text": ("|", r"(?P<id>[^\s|]+)\|(?P<text>.*)"),
    "id,text": (",", r'"?(?P<id>[^\s,"]+)"?,(?P<quote>"?)(?P<text>.*)(?P=quote)'),
    "id;text": (";", r'"?(?P<id>[^\s;"]+)"?;(?P<quote>"?)(?P<text>.*)(?P=quote)'),
    "text (id)": (")", r"(?P<text>.*)\((?P<id>[^\s()]+)(?: +[-+.0-9]+)?\)\s*"),  # sclite's, and with a score Sphinx's
    "id text": ("", r"(?P<id>\S+)(?P<text>.*)"),  # Kaldi's
}
_MARKS = ("|||", "\t")  # which no ordinary sentence holds
_NUMBER_OR_DATE = re.compile(r"[-+0-9.,:/]{1,11}")
_SCORE = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")
_WORD = re.compile(r"[^_/]+|.*[^\w/.-].*")  # a word, rather than a name with `_`, or a path
_SERIES = re.compile("([a-z]+)[-.]?0")  # the shape of utt1, utt2, ...
_PARTS = re.compile(r"(?=.*[A-Za-z])(\w+-\w+-\S*|\w*[0-9]\w*-\w*)[0-9]|\S+\.(wav|flac|mp3|ogg)")
_LONGEST_KEY = 300
_SAMPLE = 1000  # lines, spread over the file


class Evidence(IntEnum):
    """How strong the evidence is that the keys are ids, and not words of the sentences."""

    NONE = 0
    SOME = 1
    CLEAR = 2
    SAME_IDS = 3  # they are the other side's ids


class Keyed(NamedTuple):
    """A file split into keys and texts, by a layout that most of its lines have."""

    source: str
    layout: str
    lines: Sequence[int]
    keys: Sequence[str]
    texts: list[str]
    is_spaced: bool  # whether a space follows the key, or its comma, as in a sentence
    faulty: int | None  # the first line that doesn't fit the layout

    @property
    def is_marked(self) -> bool:
        return _LAYOUTS[self.layout][0] in _MARKS

    @property
    def are_distinct(self) -> bool:
        """Whether most keys differ. A few repeats are taken for mistakes in the file."""
        return 4 * len(set(self.keys)) > 3 * len(self.keys)

    def edge_word(self, text: str) -> str:
        """The first word of a text, or its last word if this layout has the key at the end."""
        if self.layout == "text (id)":
            return "".join(text.rsplit(None, 1)[-1:]).strip("()")
        return re.split(rf"[\s{self.layout[2]}]", text.strip(), maxsplit=1)[0]

    def evidence(self) -> Evidence:
        """The evidence that the keys are ids, judging only by what they look like."""
        keys = self.keys
        if self.is_marked:
            is_clear = all(has_digit(key) and " " not in key for key in keys)
            return Evidence.CLEAR if is_clear else Evidence.SOME if self.are_distinct else Evidence.NONE
        like_ids = sum(has_digit(key) or not _WORD.fullmatch(key) for key in keys)
        if not any(self.texts) or (self.is_spaced and 4 * like_ids <= 3 * len(keys)):
            return Evidence.NONE
        words = [word for text in self.texts[:: 1 + len(keys) // _SAMPLE] for word in text.split()]
        shapes = set(map(_shape, keys))
        if 5 * sum(_shape(word) in shapes for word in words) > len(words):  # the other words look the same
            return Evidence.NONE
        is_series = len(shapes) == 1 < len(set(keys)) and _SERIES.fullmatch(min(shapes))
        if (is_series and (len(is_series[1]) > 2 or len(keys) > 4)) or all(map(_looks_like_id, keys)):
            return Evidence.CLEAR
        return Evidence.SOME if self.are_distinct and len(keys) > 1 and not self.faulty else Evidence.NONE

    def as_texts(self) -> Texts:
        if self.faulty:
            raise InputError(
                self.source, f"this line isn't `{self.layout}` like the others; give it its id", self.faulty
            )
        sign = _LAYOUTS[self.layout][0]
        if sign in (*_MARKS, "|") and all(sign in text for text in self.texts):
            remedy = "give a table its header, and an n-best list to --nbest"
            raise InputError(self.source, f"the lines have more cells than `{self.layout}`; {remedy}", self.lines[0])
        texts: list[Sequence[str]] = [[text] for text in self.texts]
        are_numbers = self.is_marked and all(map(_SCORE.fullmatch, self.keys))
        if are_numbers and 2 * sum(key[0] == "-" for key in self.keys) > len(self.keys):  # mostly negative: scores
            return Texts(self.source, texts, description=f"lines of `{self.layout.replace('id', 'score')}`")
        first: dict[str, int] = {}
        for line, key in zip(self.lines, self.keys, strict=True):
            if first.setdefault(key, line) != line:
                raise InputError(self.source, f"the id {quoted(key)} occurs twice; give each sentence one line", line)
        return Texts(self.source, texts, self.keys, description=f"lines of `{self.layout}`")


_READINGS = WeakKeyDictionary[Input, list[Keyed]]()  # a file is judged several times, against each other side


def keyed_readings(given: Segments) -> list[Keyed]:
    """The file in each layout that fits most lines, those with `|||` or a tab first. Blank lines are skipped."""
    assert given.file
    if given.file in _READINGS:
        return _READINGS[given.file]
    lines = [(number, line.lstrip(" ")) for number, line in enumerate(given.lines, 1) if line.strip()]
    readings = []
    for layout, (sign, pattern) in _LAYOUTS.items():
        if not lines or 2 * sum(sign in line for _, line in lines) < len(lines):
            continue
        layout_match = re.compile(pattern, re.DOTALL).fullmatch
        found = [(number, layout_match(line)) for number, line in lines]
        matches = [match for _, match in found if match]
        if 2 * len(matches) > len(lines):
            keys, texts = [match["id"].strip() for match in matches], list(map(_text, matches))
            is_spaced = layout != "text (id)" and any((match["text"] or "").startswith(" ") for match in matches)
            faulty = next((number for number, match in found if not match), None)
            numbers = [number for number, match in found if match]
            readings.append(Keyed(given.source, layout, numbers, keys, texts, is_spaced, faulty))
    return _READINGS.setdefault(given.file, readings)


def has_digit(word: str) -> bool:
    return bool(re.search("[0-9]", word))


def _text(match: re.Match[str]) -> str:
    text = (match["text"] or "").strip()
    return text.replace('""', '"') if match.groupdict().get("quote") else text


def _shape(word: str) -> str:
    return re.sub("[0-9]+", "0", word)


def _looks_like_id(key: str) -> bool:
    """Whether the key is like utt_1, spk1-2, rec-a-2 or a.wav, or has five digits but isn't a number or a date."""
    if len(key) > _LONGEST_KEY:
        return False
    digits = sum(map(str.isdigit, key))
    is_number = _NUMBER_OR_DATE.fullmatch(key.rstrip(".,:")) and not re.search("[0-9]{5}-|-[0-9]{5}", key)
    is_name = ("_" in key and digits > 0) or (digits >= 5 and not is_number)
    return (key[0].isalnum() and is_name) or bool(_PARTS.fullmatch(key))
