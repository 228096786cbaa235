"""Text to token ids, through sacrebleu's tokenisers."""

from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Ids, Ints, gather, offsets
from hftune.core.kernel import kernel
from hftune.core.strings import Strings, Vocabulary

# These never look across a space, so they need to see each distinct word only once. The others need whole lines.
_WORD_BY_WORD = ("13a", "none", "char")


class Tokens(NamedTuple):
    first: Ints  # (texts + 1,) offsets into ids
    ids: Ids

    def take(self, texts: Ids) -> "Tokens":
        return Tokens(*gather(self.ids, self.first[texts], self.first[texts + 1]))


class Tokenizer:
    """Turns texts into token ids. Equal tokens get equal ids, across calls and threads."""

    def __init__(self, name: str, tokenize: Callable[[str], str], lowercase: bool) -> None:
        self._by_word = name in _WORD_BY_WORD
        self._keeps_words = name in ("13a", "none")  # whether letters and digits alone are always one token
        self._tokenize = tokenize
        self._lowercase = lowercase
        self._words = Vocabulary()  # as they stand in the text
        self._of_word = Tokens(np.zeros(1, np.int64), np.empty(0, np.int32))
        self._token_ids: dict[str, int] = {}
        self._lock = Lock()

    def __call__(self, texts: Strings) -> Tokens:
        if not self._by_word:
            lines, line_ids = texts.distinct()
            with self._lock:
                return self._tokens(lines).take(line_ids)
        first_word, words = texts.words()
        with self._lock:
            known = len(self._words)
            word_ids = self._words.intern(words)
            if len(self._words) > known:
                old, new = self._of_word, self._tokens(self._words.strings(known))
                self._of_word = Tokens(np.append(old.first, old.first[-1] + new.first[1:]), np.append(old.ids, new.ids))
            of_word = self._of_word
        return Tokens(*_expanded(first_word, word_ids, of_word))

    def _tokens(self, units: Strings) -> Tokens:
        ids: list[int] = []
        lengths = np.empty(len(units), np.int64)
        for i, unit in enumerate(units):
            text = unit.lower() if self._lowercase else unit
            tokens = [text] if self._keeps_words and text.isalnum() else self._tokenize(text.rstrip()).split()
            ids += [self._token_ids.setdefault(token, len(self._token_ids)) for token in tokens]
            lengths[i] = len(tokens)
        return Tokens(offsets(lengths), np.array(ids, np.int32))


@kernel
def _expanded(first_word: Ints, words: Ids, of_word: Tokens) -> tuple[Ints, Ids]:
    """The texts with each word replaced by its tokens."""
    n = 0
    for word in words:
        n += of_word.first[word + 1] - of_word.first[word]
    first, ids, n = np.zeros(len(first_word), np.int64), np.empty(n, np.int32), 0
    for i in range(len(first) - 1):
        for word in words[first_word[i] : first_word[i + 1]]:
            k = of_word.first[word]
            while k < of_word.first[word + 1]:
                ids[np.uint64(n)], n, k = of_word.ids[np.uint64(k)], n + 1, k + 1
        first[i + 1] = n
    return first, ids
