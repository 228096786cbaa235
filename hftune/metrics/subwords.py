"""Subword pieces, which are joined before they are scored against plain references."""

import re
from collections.abc import Sequence
from functools import cached_property

from hftune.errors import log
from hftune.strings import Strings

_PIECE = 1 << 24  # bytes
_BPE = re.compile(r"(?<=\S)@@(?: +|$)")
_SENTENCEPIECE = re.compile(r"(?:^| )▁")


def join_subwords(text: str) -> str:
    """Undo BPE (`fer@@ ry`) or SentencePiece (`▁fer ry`). Other text is unchanged."""
    if _SENTENCEPIECE.search(text):
        return text.replace(" ", "").replace("▁", " ").strip()
    return _BPE.sub("", text)


class Joiner:
    """Joins the pieces of texts, unless the references are in pieces too."""

    def __init__(self, references: Sequence[str]) -> None:
        self._references = references
        self._warned = False

    def markers(self, texts: Strings) -> list[str]:
        """Those that the texts may hold and the references don't."""
        found = set()
        for start in range(0, len(texts.data), _PIECE):
            data = texts.data[start : start + _PIECE + 2].tobytes()
            found |= {marker for marker in ("@@", "▁") if marker.encode() in data}
        markers = sorted(found)
        return markers if markers and not self._references_are_pieces else []

    def __call__(self, texts: Strings) -> Strings:
        if not (markers := self.markers(texts)):
            return texts
        joined = Strings.of(map(join_subwords, texts))
        if not self._warned and (joined.ends - joined.starts != texts.ends - texts.starts).any():
            self._warned = True
            log.warning(
                f"joined the subword pieces marked with {' and '.join(markers)} for scoring, as the references have "
                "none; `hftune rerank --join-subwords` prints the joined text"
            )
        return joined

    @cached_property
    def _references_are_pieces(self) -> bool:
        # A stray marker in a reference or two doesn't make them subwords.
        return sum(join_subwords(line) != line for line in self._references) > 0.01 * len(self._references)
