"""Text to token ids, through sacrebleu's tokenisers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hftune.arrays import Ids, Ints, gather, offsets
from hftune.strings import Strings, Vocabulary

# These never look across a space, so they need to see each distinct word only once. The others need whole lines.
_WORD_BY_WORD = ("13a", "none", "char")


class Tokens(NamedTuple):
    first: Ints  # (texts + 1,) offsets into ids
    ids: Ids


class Tokenizer:
    """Gives equal tokens equal ids, across calls."""

    def __init__(self, name: str, tokenize: Callable[[str], str], lowercase: bool) -> None:
        self._by_word = name in _WORD_BY_WORD
        self._tokenize = tokenize
        self._lowercase = lowercase
        self._units = Vocabulary()  # words or lines, as they stand in the text
        self._of_unit = Tokens(np.zeros(1, np.int64), np.empty(0, np.int32))
        self._token_ids: dict[str, int] = {}

    def __call__(self, texts: Strings) -> Tokens:
        first_unit, units = texts.words() if self._by_word else (np.arange(len(texts) + 1), texts)
        known = len(self._units)
        unit_ids = self._units.intern(units)
        self._learn(self._units.strings(known))
        first, ids = gather(self._of_unit.ids, self._of_unit.first[unit_ids], self._of_unit.first[unit_ids + 1])
        return Tokens(first[first_unit], ids)

    def _learn(self, units: Strings) -> None:
        ids: list[int] = []
        lengths = np.empty(len(units), np.int64)
        for i, unit in enumerate(units):
            tokens = self._tokenize((unit.lower() if self._lowercase else unit).rstrip()).split()
            ids += [self._token_ids.setdefault(token, len(self._token_ids)) for token in tokens]
            lengths[i] = len(tokens)
        old = self._of_unit
        self._of_unit = Tokens(
            np.concatenate([old.first[:-1], old.first[-1] + offsets(lengths)]),
            np.concatenate([old.ids, np.array(ids, np.int32)]),
        )
