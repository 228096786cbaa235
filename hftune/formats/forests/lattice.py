"""A word lattice as a forest: an arc is an edge whose one tail is the state that it leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ids, Ints, offsets
from hftune.formats.forests.raw_forest import WORD_COUNT, Place, RawForest, named_values, numbered, split_words
from hftune.spaces.forest.build import Edges

_NO_WORDS = {"", "<eps>", "!null", "!enter", "!exit", "!sent_start", "!sent_end", "<s>", "</s>", "<sil>", "!sil"}
NO_STATE = NO_SCORE = -1


class Arcs(NamedTuple):
    """The first arc leads into the start state, from NO_STATE. The states are numbered from 0."""

    starts: Ints
    ends: Ints
    words: Ids
    labels: Ints  # (arcs, scores) which score each value is, or NO_SCORE
    values: Floats


def lattice(place: Place, arcs: Arcs, goal: int, words: Sequence[str], scores: Sequence[str]) -> RawForest:
    """The forest of these arcs, whose words and labels are positions in `words` and `scores`."""
    texts = ["" if word.lower() in _NO_WORDS else word for word in words]
    has_word = np.fromiter(map(bool, texts), np.bool_)[arcs.words]
    items = np.column_stack([arcs.starts, ~arcs.words]).ravel()[1:]
    edges = Edges(arcs.ends, np.maximum(0, np.arange(-1, len(items) + 1, 2)), items, goal)
    labels = np.column_stack([arcs.labels, np.where(has_word, len(scores), NO_SCORE)])
    values, is_given = np.column_stack([arcs.values, has_word]), labels != NO_SCORE
    used, ids = numbered(labels[is_given])
    names, first = [(*scores, WORD_COUNT)[j] for j in used], offsets(is_given.ravel())[:: labels.shape[1]].copy()
    features = named_values(place, first, names, ids, values[is_given])
    return RawForest(place, *split_words(edges, texts), features, np.zeros(len(has_word)))
