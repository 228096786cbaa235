"""Normalising candidates and references alike, for scoring only."""

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version

import numpy as np

from hftune.core.arrays import Floats, Ints, offsets
from hftune.core.errors import InputError, quoted
from hftune.core.strings import Strings, Vocabulary
from hftune.core.views import kernel_view
from hftune.metrics.checks import apostrophes, fairseq_unknowns, special_tokens
from hftune.metrics.metric import Gain, GainKind, Measured, Metric, References, by_sentence
from hftune.metrics.preparer import Preparer

_REMEMBERED = 1 << 17  # texts or words, for other metrics and later decodes
_MARKS = re.compile(r"(?P<kept>(?<=[^\W_])'(?=[^\W_])|(?<=\d)\.(?=\d))|\.{2,}|[^\w\s]|_")
# Faults that a normaliser would hide without mending them.
_CHECKS_BEFORE = {"punctuation": [special_tokens, fairseq_unknowns], "whisper-english": [apostrophes]}


@kernel_view("inner")
class Normalized(Metric):
    """Another metric, `inner`, on normalised texts. Its `references` are the original ones.

    A normaliser sees whole texts, so this can't be searched for within a forest.
    """

    def __init__(self, normalizer: str, references: References, build: Callable[[References], Metric]) -> None:
        self.normalizer, self.references, self.preparer = normalizer, references, Preparer(by_sentence(references))
        normalized = [_normalize_lines(normalizer, lines) for lines in references]
        if any(map(any, references)) and not any(map(any, normalized)):
            raise InputError("normalize", f"{normalizer} leaves nothing of the references; score without it")
        self.inner = inner = build(normalized)
        self._checks = _CHECKS_BEFORE.get(normalizer, [])
        inner.preparer.marker = ""  # pieces are joined before normalising
        inner.preparer.done.update(self._checks)
        library = "" if normalizer == "punctuation" else f"-{version('whisper-normalizer')}"
        self.name, self.signature = inner.name, f"{inner.signature}|normalize:{normalizer}{library}"
        self.width, self.sign, self.decimals = inner.width, inner.sign, inner.decimals
        self.mean_reference_length, self.chance_score = inner.mean_reference_length, inner.chance_score

    @property
    def scale(self) -> float:  # type: ignore[override]
        return self.inner.scale

    def measure(self, texts: Strings, sentence: Ints) -> Measured:
        texts = self.preparer(texts, sentence, self._checks)
        return self.inner.measure(_normalize_texts(self.normalizer, texts), sentence)

    def calibrate(self, stats: Floats, sentence: Ints) -> None:
        self.inner.calibrate(stats, sentence)

    def scores(self, totals: Floats) -> Floats:
        return self.inner.scores(totals)

    def details(self, total: Floats) -> str:
        return self.inner.details(total)

    def gain(self, kind: GainKind, decay: float = 1.0) -> Gain:
        return self.inner.gain(kind, decay)


def _normalize_lines(normalizer: str, lines: Sequence[str | None]) -> list[str | None]:
    normalized = _normalize_texts(normalizer, Strings.of(line or "" for line in lines))
    return [line and text for line, text in zip(lines, normalized, strict=True)]


def _normalize_texts(normalizer: str, texts: Strings) -> Strings:
    """Normalise each distinct text once, or each distinct word for `punctuation`, which never looks across a space."""
    distinct, parts = Vocabulary(), []
    for _, batch in texts.batches():
        first, units = batch.words() if normalizer == "punctuation" else (np.arange(len(batch) + 1), batch)
        parts.append((first, distinct.intern(units)))
    normalized = Strings.of(normalize(normalizer, unit) for unit in distinct.strings())
    is_kept = normalized.ends > normalized.starts
    return Strings.concatenate(
        [normalized.join(offsets(is_kept[ids])[first], ids[is_kept[ids]]) for first, ids in parts]
    )


@functools.lru_cache(_REMEMBERED)
def normalize(normalizer: str, text: str) -> str:
    """The normalised text, with single spaces between its words."""
    function = load_normalizer(normalizer)
    try:
        return " ".join(function(" ".join(text.split())).split())
    except (ValueError, AssertionError) as error:  # Whisper's, on some numbers
        raise InputError("normalize", f"{normalizer} fails on {quoted(text)}; choose another, or mend it") from error


@functools.cache
def load_normalizer(name: str) -> Callable[[str], str]:
    if name == "punctuation":
        return _without_punctuation
    try:
        module = import_module(f"whisper_normalizer.{name.removeprefix('whisper-')}")
    except ImportError:
        raise InputError("normalize", f"{name} needs a library; run `pip install whisper-normalizer`") from None
    normalizer = module.BasicTextNormalizer() if name == "whisper-basic" else module.EnglishTextNormalizer()
    if name == "whisper-english":
        for word in "kinda", "sorta", "dunno", "cause":  # the library's later releases add these rules to Whisper's
            normalizer.replacers.pop(rf"\b{word}\b", None)
    return normalizer  # type: ignore[no-any-return]


def _without_punctuation(text: str) -> str:
    def replacement(found: re.Match[str]) -> str:
        mark, category = found[0], unicodedata.category(found[0][0])
        if found["kept"] or category[0] != "P":
            return mark
        return " " if category == "Pd" or mark in ("/", "…") or len(mark) > 1 else ""

    return _MARKS.sub(replacement, unicodedata.normalize("NFC", text.casefold()).replace("’", "'").replace("ʼ", "'"))
