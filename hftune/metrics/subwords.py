"""Telling whether candidates are in subword pieces, BPE's (`fer@@ ry`) or SentencePiece's (`▁fer ry`); joining them."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np

from hftune.core.strings import Strings

MARKERS = BPE, SENTENCEPIECE = "@@", "▁"

_BPE_SHARE = 0.02  # of the texts; with a large vocabulary, most have no marker
_BPE_PIECE = re.compile(r"(?<!\S)[^\s@]+@@(?!\S)")
_BPE_JOINT = re.compile(r"@@(?<=\S@@)(?: +|$)")  # a pattern that starts with a literal is found sooner
_WORD_START = re.compile(r"(?<!\S)▁ ?[^\s▁-█]")  # before another block character, it is a sparkline
_FIRST_WORD_START = re.compile(r"\s*(?:[<>\[_]\S+ |[a-z]+_[A-Z]\w+ )*" + _WORD_START.pattern)  # after any tags


class Pieces:
    """Counts the evidence that candidates are in pieces. They can be added a part at a time, in any order."""

    def __init__(self) -> None:
        self.has_markers = False  # even stray ones
        self._texts = self._in_bpe = self._in_sentencepiece = 0
        self._bpe_pieces: set[str] = set()  # enough to tell whether there are several

    def add(self, texts: Strings) -> Self:
        self._texts += int(np.count_nonzero(texts.ends > texts.starts))
        if texts.may_hold(*MARKERS):
            self.has_markers = True
            for text in texts:
                if BPE in text and _BPE_PIECE.search(text):
                    self._in_bpe += 1
                    if len(self._bpe_pieces) < 2:
                        self._bpe_pieces.update(_BPE_PIECE.findall(text))
                if SENTENCEPIECE in text and (
                    _FIRST_WORD_START.match(text) or 2 * len(_WORD_START.findall(text)) >= len(text.split())
                ):
                    self._in_sentencepiece += 1
        return self

    @property
    def marker(self) -> str:
        """The marker of the pieces, or "" if the texts as a whole are plain."""
        if 2 * self._in_sentencepiece > self._texts:
            return SENTENCEPIECE
        # One piece, however many candidates repeat it, may be a stray marker.
        share = _BPE_SHARE if len(self._bpe_pieces) > 1 else 0.5
        return BPE if self._in_bpe > share * self._texts else ""


def joined(text: str, marker: str) -> str:
    if marker == SENTENCEPIECE and marker in text:
        return text.replace(" ", "").replace(marker, " ").strip()
    return _BPE_JOINT.sub("", text) if marker == BPE else text


def join_subwords(texts: Sequence[str], candidates: Pieces | None = None) -> list[str]:
    """The texts with their pieces joined. The `candidates` that they came from, if given, decide the marker."""
    marker = (candidates or Pieces().add(Strings.of(texts))).marker
    return [joined(text, marker) for text in texts]
