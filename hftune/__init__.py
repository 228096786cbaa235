"""hftune tunes the weights of a linear model against a metric. docs/api.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING

from hftune.errors import InputError

if TYPE_CHECKING:
    from hftune.api.compare import Comparison, compare
    from hftune.api.decode import decode_nbest
    from hftune.api.evaluate import Score, evaluate, evaluate_nbest
    from hftune.api.inputs import Forests
    from hftune.api.rerank import rerank, rescore
    from hftune.api.result import TuneResult
    from hftune.api.tune import tune
    from hftune.spaces.nbest import NBest

__all__ = [
    "Comparison",
    "Forests",
    "InputError",
    "NBest",
    "Score",
    "TuneResult",
    "compare",
    "decode_nbest",
    "evaluate",
    "evaluate_nbest",
    "rerank",
    "rescore",
    "tune",
]

_HOMES = {
    "Comparison": "api.compare",
    "Forests": "api.inputs",
    "NBest": "spaces.nbest",
    "Score": "api.evaluate",
    "TuneResult": "api.result",
    "compare": "api.compare",
    "decode_nbest": "api.decode",
    "evaluate": "api.evaluate",
    "evaluate_nbest": "api.evaluate",
    "rerank": "api.rerank",
    "rescore": "api.rerank",
    "tune": "api.tune",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `hftune --help` doesn't wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module 'hftune' has no attribute {name!r}")
    return getattr(import_module(f"hftune.{_HOMES[name]}"), name)
