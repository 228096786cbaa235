from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hftune.core.duplicates import Duplicates
from hftune.core.strings import Strings

texts = st.lists(st.text("ab é\t\n\0\x1f!", max_size=30), max_size=30)


@given(texts)
def test_words_end_at_ascii_white_space_wherever_it_falls(texts):
    first, words = Strings.of(texts).words()
    assert [list(words)[a:b] for a, b in pairwise(first)] == [
        [word.decode() for word in text.encode().split()] for text in texts
    ]


@given(texts, st.integers(0, 9))
def test_strings_are_told_apart_by_every_byte_and_by_their_length(texts, length):
    texts = ["x" * length + text for text in [*texts, *texts[::2], *(text + "\0" for text in texts)]]
    distinct, numbers = Strings.of(texts).distinct()
    assert list(distinct) == list(dict.fromkeys(texts))
    assert [distinct[i] for i in numbers] == texts
    assert len(set(zip(texts, Strings.of(texts).hashes().tolist(), strict=True))) == len(distinct)
    assert len(set(Strings.of(texts).hashes().tolist())) == len(distinct)


def test_duplicates_are_those_of_a_set_while_the_table_grows():
    rng, duplicates, seen = np.random.default_rng(0), Duplicates(), set()
    for size in 0, 1, 5, 3000, 2, 20_000:
        numbers = rng.integers(10_000, size=size).tolist()
        new = [i for i, number in enumerate(numbers) if not (number in seen or seen.add(number))]
        assert duplicates.new(Strings.of(map(str, numbers)).hashes()).tolist() == new
