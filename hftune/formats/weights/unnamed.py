"""Weights as numbers alone, in the order of the lists' features: mert's weights.txt and init.opt, or Z-MERT's."""

import re

from hftune.formats.weights.base import A_NUMBER, Entry, Values, Weights, WeightsFile, parse_weight
from hftune.formats.weights.text import apply_edits

UNNAMED = ""


def _without_comments(text: str) -> str:
    """Spaces take their place, so that the numbers keep their positions."""
    return re.sub(r"(?<!\S)#.*", lambda comment: " " * len(comment[0]), text)


class UnnamedWeights(Weights):
    def __init__(self, source: str, text: str) -> None:
        self.source, self._text = source, text
        text = _without_comments(text)
        widths = [len(line.split()) for line in text.split("\n") if line.strip()]
        self._tokens = list(re.finditer(r"\S+", text))
        if len(widths) == 3 and widths[0] == widths[1] == widths[2] > 1:  # init.opt: weights, minima, maxima
            del self._tokens[widths[0] :]
        values = tuple(parse_weight(token[0], "a feature", source, None) for token in self._tokens)
        self.entries = {UNNAMED: Entry(values, source, (1,))} if values else {}

    @staticmethod
    def read(file: WeightsFile) -> Weights | None:
        bare = _without_comments(file.text)
        if not all(A_NUMBER.fullmatch(token[0]) for token in re.finditer(r"\S+", bare)):
            return None
        # With a comment, lines such as `1 0.5` are cdec's, for features that have numbers as names.
        if bare != file.text and all(re.fullmatch(r"([0-9]+\s+\S+)?", line.strip()) for line in bare.split("\n")):
            return None
        return UnnamedWeights(file.source, file.text)

    def render(self, values: Values) -> str:
        if not self._tokens:
            return " ".join(repr(value) for group in values.values() for value in group) + "\n"
        pairs = zip(self._tokens, values.get(UNNAMED, ()), strict=False)
        return apply_edits(self._text, [(token.span(), repr(new)) for token, new in pairs if new != float(token[0])])
