"""Look up a source phrase's translations, with every feature that does not depend on context."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .features import PHRASE_PENALTY, WORD_PENALTY, Vector, Words

# Each translation score of a word that is copied through; low, so that a phrase that knows the word wins.
COPY_SCORE = -10.0


@dataclass(frozen=True, eq=False)
class Phrase:
    target: Words
    features: Vector


class PhraseTable:
    def __init__(self, lines: Iterable[str]) -> None:
        # Entries stay as text until they are looked up, since most never are.
        self._entries: dict[Words, list[str]] = defaultdict(list)
        for line in lines:
            source, _, entry = line.partition(" ||| ")
            self._entries[tuple(source.split())].append(entry)
        self.max_length = max(map(len, self._entries), default=1)

    def translations(self, source: Words) -> list[Phrase]:
        """A single word always has one, so every sentence can be translated."""
        if source in self._entries:
            return [_parse(source, entry) for entry in self._entries[source]]
        return [_phrase(source, [COPY_SCORE] * 4, [])] if len(source) == 1 else []


def _parse(source: Words, entry: str) -> Phrase:
    target, scores, alignment = (field.split() for field in entry.split(" ||| "))
    links = [(int(i), int(j)) for i, j in (link.split("-") for link in alignment)]
    sparse = [f"WT_{source[i]}~{target[j]}" for i, j in links]
    sparse += [f"WD_{word}" for position, word in enumerate(source) if all(i != position for i, _ in links)]
    sparse += [f"WI_{word}" for position, word in enumerate(target) if all(j != position for _, j in links)]
    return _phrase(tuple(target), [float(score) for score in scores], sparse)


def _phrase(target: Words, scores: Sequence[float], sparse: Iterable[str]) -> Phrase:
    features: Vector = {WORD_PENALTY: -len(target), PHRASE_PENALTY: 1}
    features |= {("TranslationModel0", i): score for i, score in enumerate(scores)}
    features |= {(name, 0): count for name, count in Counter(sparse).items()}
    return Phrase(target, features)
