"""What the columns of a table, or the members of JSON objects, stand for."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from hftune.errors import InputError, listed, quoted
from hftune.formats.values import as_number, looks_like_number, parse_value

Row = Mapping[str, Any]

SAMPLE = 1000  # rows that decide which fields are numbers
TOTAL = "hftune_score"  # the field that `rerank` adds

# For each role, the names that are looked for. An earlier line wins, and two on one line are ambiguous.
_SOURCES = "source src prompt question query input instruction"
_NAMES = {
    "id": (
        "sentence_id sent_id sid segment_id seg_id utterance_id utt_id utt qid query_id prompt_id question_id "
        "task_id problem_id example_id group_id",
        "id key",
        _SOURCES,
    ),
    "text": (
        "text hypothesis hyp candidate translation mt output completion response generation generated_text prediction",
        "transcript transcription solution content answer sentence document doc_id",
    ),
    "ref": ("ref refs reference references", "target tgt gold ground_truth"),
}
_GROUPS = ("features", "scores")
_BOOKKEEPING = re.compile(rf"|{TOTAL}|unnamed.*|(.*_)?(id|idx|index|rank|position|seed)|beam|sample|[ikn]|no")
_ANSWERS = re.compile(
    r"(.*_)?(wer|cer|ter|bleu|chrf|chrf2|chrf\+\+|errors|edits|label|labels|relevance|correct|passed|pass|accuracy)"
    r"(_score)?"
    r"|(oracle|gold).*|answer|em|exact_match|f1|rouge.*"
)


class Fields(Struct, frozen=True, kw_only=True):
    """The user's word on which field is which."""

    id: str | None = None
    text: str | None = None
    ref: str | None = None
    features: tuple[str, ...] = ()


def plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def has_known_name(names: Iterable[str], given: Fields) -> bool:
    known = {name for lines in _NAMES.values() for line in lines for name in line.split()}
    return not (known | {plain(name) for name in (given.id, given.text) if name}).isdisjoint(map(plain, names))


def find_field(role: str, names: Sequence[str], given: Fields, path: str, line: int) -> str | None:
    chosen: str | None = getattr(given, role)
    for wanted in [[plain(chosen)]] if chosen else map(str.split, _NAMES[role]):
        if len(found := [name for name in names if plain(name) in wanted]) > 1 and chosen not in found:
            raise InputError(path, f"the {role} may be {' or '.join(found)}; choose with --field {role}=NAME", line)
        if found:
            return chosen if chosen in found else found[0]
    if chosen:
        raise InputError(path, f"there is no field {quoted(chosen)}; choose from {listed(names, 20)}", line)
    return None


def references_in(row: Row, name: str | None, path: str, line: int, required: bool = False) -> list[str]:
    value = row.get(name) if name else None
    texts = value if isinstance(value, list) else [] if value is None else [value]
    return [as_text(text, f"{name}", path, line) for text in texts or [None] * required]


def id_field(sample: Sequence[Row], names: Sequence[str], given: Fields, path: str, line: int) -> str:
    """An id that differs in every row numbers the candidates, if those share their sources."""

    def repeats(name: str) -> bool:
        return len({str(row.get(name)) for row in sample}) < len(sample)

    if not (key := find_field("id", names, given, path, line)):
        raise InputError(path, f"none of {listed(names, 20)} is the sentence's id; say --field id=NAME", line)
    sources = (name for name in names if plain(name) in _SOURCES.split() and repeats(name))
    return key if given.id or plain(key) not in ("id", "key") or repeats(key) else next(sources, key)


def as_text(value: object, name: str, path: str, line: int) -> str:
    if not isinstance(value, str | int | float):
        raise InputError(path, f"{name} is {'missing' if value is None else 'no text'}; give it a string", line)
    return str(value).strip()


class Numbers:
    """The fields that are features: those which hold a number in most rows of a sample, and the groups of them."""

    def __init__(self, sample: Sequence[Row], taken: Iterable[str | None], given: Fields, path: str, line: int) -> None:
        filled = Counter(name for row in sample for name, value in row.items() if value not in (None, ""))
        numeric = Counter(name for row in sample for name, value in row.items() if looks_like_number(value))
        grouped = {name for row in sample for name, value in row.items() if isinstance(value, list | dict)}
        free = [name for name in filled if name not in {*taken} and plain(name) not in _SOURCES.split()]
        chosen = [find_field("id", list(filled), Fields(id=name), path, line) for name in given.features]
        self._groups = [name for name in free if name in grouped and (name in chosen or plain(name) in _GROUPS)]
        scalars = [name for name in free if 2 * numeric[name] > filled[name] or name in {*chosen} - grouped]
        chosen = chosen or [name for name in self._groups if plain(name) == "features"]
        self._groups = [name for name in self._groups if name in chosen or not chosen]
        self._scalars = {name: _one_word(name) for name in scalars if name.strip()}
        self.reserved = {
            feature: "seems to tell how good a candidate is" * bool(not chosen and _ANSWERS.fullmatch(plain(name)))
            for name, feature in self._scalars.items()
            if (
                name not in chosen if chosen else _BOOKKEEPING.fullmatch(plain(name)) or _ANSWERS.fullmatch(plain(name))
            )
        }

    @property
    def are_always_there(self) -> bool:
        return not self._groups

    def of(self, row: Row, path: str, line: int) -> dict[str, float | list[float]]:
        features: dict[str, float | list[float]] = {}
        for name, feature in self._scalars.items():
            if feature not in self.reserved:
                features[feature] = parse_value(row.get(name), name, path, line)
            elif (number := as_number(row.get(name))) is not None:
                features[feature] = number
        for group in self._groups:
            members = row.get(group)
            for name, value in members.items() if isinstance(members, dict) else [(group, members)]:
                if (feature := _one_word(name)) in features or not feature or value == []:
                    raise InputError(path, f"{quoted(name)} is empty or occurs twice; give each feature a name", line)
                if isinstance(value, list):
                    features[feature] = [parse_value(one, name, path, line) for one in value]
                else:
                    features[feature] = parse_value(value, name, path, line)
        return features


def _one_word(name: str) -> str:
    """Weights files end a name at a space."""
    return "_".join(name.split())
