"""Finding the fields of n-best lines: `id ||| text ||| features ||| total ||| anything else`."""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bytes, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.scanning import eight_bytes, equal_to, first_mark, is_space, skip_spaces, token_end
from hftune.formats.numbers import is_digit, parse_number
from hftune.spaces.lists.nbest import MAX_SENTENCES

_LINE_FEED, _BAR, _EQUALS, _COLON, _ZERO = b"\n|=:0"
NO_NUMBER = -1


class FieldSpans(NamedTuple):
    """For each line that isn't blank, its sentence id and positions in the chunk."""

    sentence: Ints  # NO_NUMBER if the id is no line number
    start: Ints
    id_end: Ints
    text_start: Ints
    text_end: Ints
    features_start: Ints
    features_end: Ints
    total_end: Ints  # equal to features_end if there is no total
    end: Ints


def split_fields(data: Bytes) -> tuple[FieldSpans, int]:
    """Split lines until one has too few fields. Also returns that line's position, or else the end of the data."""
    columns = np.empty((len(FieldSpans._fields), np.count_nonzero(data == _LINE_FEED)), np.int64)
    count, position = _split_fields(data, FieldSpans(*columns))
    return FieldSpans(*columns[:, :count]), position


@kernel
def _field_end(data: Bytes, p: int) -> int:
    """The position of the next `|||` or line feed."""
    while True:
        eight = eight_bytes(data, p)
        marks = equal_to(eight, _LINE_FEED) | equal_to(eight, _BAR)
        if marks == 0:
            p += 8
        else:
            p += first_mark(marks)
            if data[p] == _LINE_FEED or (data[p + 1] == _BAR and data[p + 2] == _BAR):
                return p
            p += 1


@kernel
def _begins_with_name(data: Bytes, start: int, end: int) -> bool:
    """True of `LM= 1`, `lm: 1` and `LM=1`, but not of numbers, alignments or the spans `0-3=0-3`."""
    p = skip_spaces(data, start, end)
    q = token_end(data, p, end)
    if q > p and (data[q - 1] == _EQUALS or data[q - 1] == _COLON):
        return True
    for i in range(p, q):
        if data[i] == _EQUALS:
            return not is_digit(data[p])
    return False


@kernel
def _is_alignment(data: Bytes, start: int, end: int) -> bool:
    """True of `0-0 1-1`, of the soft `0.9,0.1 0.2,0.8`, and of an empty text's empty alignment."""
    p = skip_spaces(data, start, end)
    if p == end:
        return True
    after = parse_number(data, p)[1]
    return is_digit(data[p]) and after < token_end(data, p, end) and not _begins_with_name(data, start, end)


@kernel
def _find_features(data: Bytes, start: int) -> tuple[int, int]:
    """The span of the features, usually the third field. Marian puts alignments first, and may use two fields."""
    end = _field_end(data, start)
    skip = _is_alignment(data, start, end)
    while data[end] != _LINE_FEED:
        following = _field_end(data, end + 3)
        if not _begins_with_name(data, end + 3, following):
            break
        start, end, skip = end + 3 if skip else start, following, False
    return start, end


@kernel
def _split_fields(data: Bytes, out: FieldSpans) -> tuple[int, int]:
    data, out = borrowed((data, out))
    n = 0
    p = skip_spaces(data, 0, len(data))
    while p < len(data):
        id_end = _field_end(data, p)
        text_end = id_end if data[id_end] == _LINE_FEED else _field_end(data, id_end + 3)
        if data[text_end] == _LINE_FEED:
            return n, p
        q, sentence = p, 0
        while is_digit(data[q]) and sentence < MAX_SENTENCES:
            sentence = 10 * sentence + (data[q] - _ZERO)
            q += 1
        while id_end > p and is_space(data[id_end - 1]):
            id_end -= 1
        out.sentence[n] = sentence if p < q == id_end and sentence < MAX_SENTENCES else NO_NUMBER
        out.start[n], out.id_end[n] = p, id_end
        out.features_start[n], out.features_end[n] = _find_features(data, text_end + 3)
        out.text_start[n] = skip_spaces(data, _field_end(data, id_end) + 3, text_end)
        while text_end > out.text_start[n] and is_space(data[text_end - 1]):
            text_end -= 1
        out.text_end[n] = text_end
        p = out.features_end[n]
        out.total_end[n] = p = p if data[p] == _LINE_FEED else _field_end(data, p + 3)
        while data[p] != _LINE_FEED:
            p += 1
        out.end[n] = p
        n += 1
        p = skip_spaces(data, p, len(data))
    return n, p
