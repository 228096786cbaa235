"""Sentence ids that are not simply line numbers."""

import re
from typing import NamedTuple

import numpy as np

from hftune.arrays import Ints
from hftune.errors import InputError
from hftune.spaces.nbest import MAX_SENTENCES
from hftune.strings import Strings, Vocabulary


class Order(NamedTuple):
    """Where sentences go in outputs and references."""

    line: Ints  # by the number that a sentence had while it was read
    ids: list[str]  # by line


class SentenceIds:
    """Numbers ids as they first appear. Which line each stands for is known only when all have been read."""

    def __init__(self) -> None:
        self._vocabulary = Vocabulary()
        self.are_lines = False  # whether the lists count lines from 0 themselves, and so need none of this

    def __len__(self) -> int:
        return len(self._vocabulary)

    def number(self, ids: Strings, source: str) -> Ints:
        numbers = self._vocabulary.intern(ids).astype(np.int64)
        if len(self) > MAX_SENTENCES:
            raise InputError(source, f"there are more than {MAX_SENTENCES:,} sentences; split the lists")
        return numbers

    def order(self) -> Order:
        """Numbers that count from 0 or 1 are sorted, and keep their gaps. Other ids stay as they came."""
        ids = list(self._vocabulary.strings())
        numbers = np.array([int(one) for one in ids if re.fullmatch("[0-9]{1,18}", one)], np.int64)
        if len(np.unique(numbers)) < len(ids) or numbers.min() > 1 or numbers.max() >= 2 * len(ids) + 10:
            return Order(np.arange(len(ids)), ids)
        every = np.arange(numbers.min(), numbers.max() + 1)
        as_written = dict(zip(numbers.tolist(), ids, strict=True))
        return Order(numbers - every[0], [as_written.get(n, str(n)) for n in every.tolist()])
