"""Counting k-grams. BLEU's statistics are b = [m₁..m₄, n₁..n₄, ρ]: clipped matches, counts, and the closest ρ."""

import numpy as np

from hftune.core.arrays import Bools, Floats, Ids, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.strings import mix
from hftune.metrics.tokens import Tokens

ORDER = 4
LENGTH = ORDER  # the column of n₁
REFERENCE_LENGTH = 2 * ORDER
WIDTH = 2 * ORDER + 1

# A sentence's reference k-grams form a trie in a hash table. A k-gram is named by its slot, and its key packs the slot
# of its first k − 1 words with its last word; both are below 2³¹. VALUE is the count at which its matches are clipped.
KEY, VALUE, _COUNT, _COUNTED_IN = range(4)
FREE = -1


@kernel
def find_slot(trie: Ints, prefix: int, word: int) -> tuple[int, int]:
    """The slot where the k-gram is or would go, and its key."""
    key = (prefix + 1) << 32 | word
    mask = len(trie) - 1
    slot = int(np.int64(mix(np.uint64(key))) & mask)
    while trie[slot, KEY] != key and trie[slot, KEY] != FREE:
        slot = (slot + 1) & mask
    return slot, key


@kernel
def count_once_more(trie: Ints, slot: int, text: int) -> int:
    """Count one more occurrence in `text`. Stamping the count with its text saves clearing the table."""
    if trie[slot, _COUNTED_IN] != text:
        trie[slot, _COUNTED_IN] = text
        trie[slot, _COUNT] = 0
    trie[slot, _COUNT] += 1
    return int(trie[slot, _COUNT])


@kernel
def _reference_trie(first: Ints, words: Ids, order: int) -> Ints:
    size = 16
    while size < 4 * order * (first[-1] - first[0]):
        size *= 2
    trie = np.full((size, 4), FREE, np.int64)
    for r in range(len(first) - 1):
        for i in range(first[r], first[r + 1]):
            slot = -1
            for j in range(i, min(i + order, first[r + 1])):
                slot, key = find_slot(trie, slot, words[j])
                trie[slot, KEY] = key
                trie[slot, VALUE] = max(trie[slot, VALUE], count_once_more(trie, slot, -2 - r))
    return trie


@kernel
def _add_matches(trie: Ints, words: Ids, start: int, end: int, order: int, c: int, matches: Floats) -> None:
    for i in range(start, end):
        slot = -1
        for k in range(min(order, end - i)):
            slot, key = find_slot(trie, slot, words[i + k])
            if trie[slot, KEY] != key:
                break
            if count_once_more(trie, slot, c) <= trie[slot, VALUE]:
                matches[c, k] += 1


@kernel
def count_matches(texts: Tokens, sentence: Ints, references: Tokens, order: int) -> Floats:
    """Each text's clipped matches of each order, given one reference for each sentence."""
    matches, c = np.zeros((len(sentence), order)), 0
    while c < len(sentence):
        s = sentence[c]
        trie = _reference_trie(references.first[s : s + 2], references.ids, order)
        while c < len(sentence) and sentence[c] == s:
            _add_matches(trie, texts.ids, texts.first[c], texts.first[c + 1], order, c, matches)
            c += 1
    return matches


@kernel
def count_ngrams(texts: Tokens, sentence: Ints, references: Tokens, first_ref: Ints, b: Floats, exact: Bools) -> None:
    """Write BLEU's statistics to `b`, and to `exact` whether each text is a reference. Both must start as zeros.

    `first_ref` has each sentence's offset into `references`. It is fastest with a sentence's texts together.
    """
    first, words, references, b = borrowed((texts.first, texts.ids, references, b))
    c = 0
    while c < len(sentence):
        s = sentence[c]
        refs = references.first[first_ref[s] : first_ref[s + 1] + 1]
        trie = _reference_trie(refs, references.ids, ORDER)
        while c < len(sentence) and sentence[c] == s:
            start, end = first[c], first[c + 1]
            _add_matches(trie, words, start, end, ORDER, c, b)
            length, closest = end - start, refs[1] - refs[0]
            for k in range(ORDER):
                b[c, ORDER + k] = max(0, length - k)
            for r in range(len(refs) - 1):
                rho = refs[r + 1] - refs[r]
                if abs(rho - length) < abs(closest - length) or (rho < closest and rho + closest == 2 * length):
                    closest = rho
                if rho == length:
                    same = 0
                    while same < length and words[start + same] == references.ids[refs[r] + same]:
                        same += 1
                    exact[c] |= same == length
            b[c, REFERENCE_LENGTH] = closest
            c += 1
