"""Writing candidates as `id ||| text ||| name=v name=v ||| total`."""

import msgspec
import numpy as np

from hftune.arrays import Floats, gather
from hftune.spaces.sparse import SparseRows
from hftune.strings import Strings

_DIGITS = 12  # a sum of decimals has noise beyond these
_POWERS_OF_TEN = 10.0 ** np.arange(23)  # the exact ones
_SEPARATORS = Strings.of(" =")


def nbest_lines(sentence: int, texts: Strings, features: SparseRows, totals: Floats, names: Strings) -> list[str]:
    """`names` has one for each position in the weight vector."""
    labels, values = names.take(features.ids.astype(np.int64)), _numerals(features.values)
    pieces, n = Strings.concatenate([_SEPARATORS, labels, values]), len(labels)
    order = np.empty((n, 4), np.int64)
    order[:, 0], order[:, 1], order[:, 2], order[:, 3] = 0, np.arange(2, n + 2), 1, np.arange(n + 2, 2 * n + 2)
    first, data = gather(pieces.data, pieces.starts[order.ravel()], pieces.ends[order.ravel()])
    rows = zip(texts, Strings.packed(first[4 * features.first], data), _numerals(totals), strict=True)
    return [f"{sentence} ||| {text} |||{row} ||| {total}" for text, row, total in rows]


def _numerals(values: Floats) -> Strings:
    """The shortest decimals, from an encoder that is ten times as fast as `repr`."""
    decimals = _DIGITS - 1 - np.floor(np.log10(abs(values) + 1e-300)).astype(np.int64)
    scale = _POWERS_OF_TEN.take(decimals, mode="clip")
    rounded = np.where(decimals < len(_POWERS_OF_TEN), np.rint(values * scale) / scale, values)
    data = np.frombuffer(bytearray(msgspec.json.encode(rounded.tolist())), np.uint8)
    bounds = np.concatenate([[0], np.flatnonzero(data == ord(",")), [len(data) - 1]])
    return Strings(data, bounds[: len(values)] + 1, bounds[1 : len(values) + 1])
