"""Subword pieces, which are joined before they are scored against plain references."""

import re
from collections.abc import Sequence

from hftune.errors import log
from hftune.strings import Strings

_BPE = re.compile(r"(?<=\S)@@(?: +|$)")
_SENTENCEPIECE = re.compile(r"(?:^| )▁")


def join_subwords(text: str) -> str:
    """Undo BPE (`fer@@ ry`) or SentencePiece (`▁fer ry`). Other text is unchanged."""
    if _SENTENCEPIECE.search(text):
        return text.replace(" ", "").replace("▁", " ").strip()
    return _BPE.sub("", text)


def match_references(texts: Strings, references: Sequence[str]) -> Strings:
    """The texts with their pieces joined, unless the references are in pieces too."""
    data = texts.data.tobytes()
    markers = [marker for marker in ("@@", "▁") if marker.encode() in data]
    # A stray marker in a reference or two doesn't make them subwords.
    if not markers or sum(join_subwords(line) != line for line in references) > 0.01 * len(references):
        return texts
    joined = Strings.of(map(join_subwords, texts))
    if (joined.ends - joined.starts != texts.ends - texts.starts).any():
        log.warning(
            f"joined the subword pieces marked with {' and '.join(markers)} for scoring, as the references have none; "
            "`hftune rerank --join-subwords` prints the joined text"
        )
    return joined
