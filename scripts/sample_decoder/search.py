"""Beam search over stacks of hypotheses, one stack for each number of source words translated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from .features import DISTORTION, LM, Vector, Words, dot
from .graph import Arc, Hypothesis
from .language_model import END, START, LanguageModel
from .phrase_table import Phrase, PhraseTable

Span = tuple[int, int]
Options = dict[Span, list[tuple[Phrase, float]]]  # each phrase with its weighted features


class State(NamedTuple):
    """All that later features depend on; hypotheses with equal states are recombined."""

    covered: int  # a bit for each source word
    position: int  # the end of the last source phrase
    history: Words


@dataclass(frozen=True)
class Decoder:
    table: PhraseTable
    lm: LanguageModel
    weights: Vector
    beam: int = 20
    distortion_limit: int = 4

    def search(self, source: Words) -> Hypothesis:
        """Build the search graph and return its goal."""
        self.lm.clear_cache()
        lm_weight, distortion_weight = self.weights.get(LM, 0.0), self.weights.get(DISTORTION, 0.0)
        options = self._options(source)
        future = cache(partial(_future_score, self._span_estimates(options, len(source)), len(source)))
        stacks: list[dict[State, Hypothesis]] = [{} for _ in range(len(source) + 1)]
        stacks[0][State(0, 0, (START,))] = Hypothesis(0.0)

        for size, stack in enumerate(stacks[:-1]):
            ranked = sorted(stack.items(), key=lambda item: -item[1].score - future(item[0].covered))
            for state, tail in ranked[: self.beam]:
                for start, end, covered in self._next_spans(state, len(source)):
                    distortion = -abs(start - state.position)
                    successors = stacks[size + end - start]
                    for phrase, score in options.get((start, end), ()):
                        lm, history = self.lm.score(state.history, phrase.target)
                        score += lm_weight * lm + distortion_weight * distortion
                        successor = State(covered, end, history)
                        if (head := successors.get(successor)) is None:
                            head = successors[successor] = Hypothesis()
                        head.add(Arc(tail, phrase, end - start, lm, distortion, score))
            stack.clear()  # frees the pruned hypotheses; arcs keep the others

        goal = Hypothesis()
        for state, tail in stacks[-1].items():
            lm, _ = self.lm.score(state.history, (END,))
            goal.add(Arc(tail, Phrase((), {}), 0, lm, 0, lm_weight * lm))
        return goal

    def _options(self, source: Words) -> Options:
        return {
            (start, end): [(p, dot(self.weights, p.features)) for p in self.table.translations(source[start:end])]
            for start in range(len(source))
            for end in range(start + 1, min(start + self.table.max_length, len(source)) + 1)
        }

    def _next_spans(self, state: State, length: int) -> Iterator[tuple[int, int, int]]:
        """Untranslated spans within the distortion limit, each with the coverage it leads to."""
        gap = (~state.covered & (state.covered + 1)).bit_length() - 1  # the first untranslated word
        for start in range(gap, min(state.position + self.distortion_limit + 1, length)):
            covered = state.covered
            for end in range(start + 1, min(start + self.table.max_length, length) + 1):
                # A phrase that skips the gap must leave it within one jump, or the hypothesis might never finish.
                if covered >> (end - 1) & 1 or (start > gap and end - gap > self.distortion_limit):
                    break
                covered |= 1 << (end - 1)
                yield start, end, covered

    def _span_estimates(self, options: Options, length: int) -> dict[Span, float]:
        """The best score of each span, ignoring distortion and the words around each phrase."""
        lm_weight = self.weights.get(LM, 0.0)
        best: dict[Span, float] = {}
        for end in range(1, length + 1):
            for start in reversed(range(end)):
                whole = (s + lm_weight * self.lm.score((), p.target)[0] for p, s in options.get((start, end), ()))
                split = (best[start, middle] + best[middle, end] for middle in range(start + 1, end))
                best[start, end] = max([*whole, *split])
        return best


def _future_score(estimates: dict[Span, float], length: int, covered: int) -> float:
    """What the untranslated words may add, so that hypotheses covering different words compete fairly."""
    total, start = 0.0, 0
    for end in range(length + 1):
        if end == length or covered >> end & 1:
            total += estimates.get((start, end), 0.0)
            start = end + 1
    return total
