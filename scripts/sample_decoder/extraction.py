"""Estimate a phrase table from word-aligned sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from .alignment import NULL, Link
from .features import DECIMALS, Words

MAX_LENGTH = 4
MAX_TRANSLATIONS = 8

Aligned = tuple[Words, Words, tuple[Link, ...]]


def estimate(corpus: Sequence[Aligned]) -> Iterator[str]:
    """Lines of `source ||| target ||| log p(s|t), lex(s|t), p(t|s), lex(t|s) ||| links`."""
    forward, backward = _Lexicon(corpus), _Lexicon([_flip(*sentence) for sentence in corpus])
    seen: dict[Words, dict[Words, Counter[tuple[Link, ...]]]] = defaultdict(lambda: defaultdict(Counter))
    source_count: Counter[Words] = Counter()
    target_count: Counter[Words] = Counter()
    for sentence in corpus:
        for source, target, links in _phrase_pairs(*sentence):
            seen[source][target][links] += 1
            source_count[source] += 1
            target_count[target] += 1

    for source in sorted(seen):
        entries = []
        for target, alignments in seen[source].items():
            count, links = alignments.total(), alignments.most_common(1)[0][0]
            probs = (
                count / target_count[target],
                backward.weight(*_flip(source, target, links)),
                count / source_count[source],
                forward.weight(source, target, links),
            )
            entries.append((-count, -round(math.log(probs[3]), DECIMALS), target, probs, links))
        for _, _, target, probs, links in sorted(entries)[:MAX_TRANSLATIONS]:
            scores = (f"{math.log(p):.{DECIMALS}f}" for p in probs)
            yield " ||| ".join(" ".join(field) for field in (source, target, scores, (f"{i}-{j}" for i, j in links)))


def _phrase_pairs(source: Words, target: Words, links: tuple[Link, ...]) -> Iterator[Aligned]:
    """Pairs of spans that some link joins and no link leaves."""
    for start in range(len(source)):
        for end in range(start + 1, min(start + MAX_LENGTH, len(source)) + 1):
            inside = [(i, j) for i, j in links if start <= i < end]
            if not inside:
                continue
            first, last = min(j for _, j in inside), max(j for _, j in inside)
            for left in range(max(0, last + 1 - MAX_LENGTH), first + 1):
                for right in range(last + 1, min(left + MAX_LENGTH, len(target)) + 1):
                    if sum(left <= j < right for _, j in links) == len(inside):
                        yield source[start:end], target[left:right], tuple((i - start, j - left) for i, j in inside)


def _flip(source: Words, target: Words, links: tuple[Link, ...]) -> Aligned:
    return target, source, tuple((j, i) for i, j in links)


class _Lexicon:
    """Word translation probabilities, which smooth the relative frequencies of rare phrases."""

    def __init__(self, corpus: Sequence[Aligned]) -> None:
        self._pairs = Counter(
            (origin, word) for sentence in corpus for word, origins in _origins(*sentence) for origin in origins
        )
        self._totals = Counter(origin for origin, _ in self._pairs.elements())

    def weight(self, source: Words, target: Words, links: tuple[Link, ...]) -> float:
        return math.prod(
            math.fsum(self._pairs[origin, word] / self._totals[origin] for origin in origins) / len(origins)
            for word, origins in _origins(source, target, links)
        )


def _origins(source: Words, target: Words, links: tuple[Link, ...]) -> Iterator[tuple[str, list[str]]]:
    for position, word in enumerate(target):
        yield word, [source[i] for i, j in links if j == position] or [NULL]
