"""From the setting `metric`, such as `wer`, `max=comet` or `bleu:0.7,chrf:0.3`, to a metric."""

import math
import re
from collections.abc import Mapping

from hftune.metrics import METRICS
from hftune.metrics.bleu import Bleu
from hftune.metrics.chrf import Chrf
from hftune.metrics.error_rates import Cer, Ter, Wer
from hftune.metrics.metric import Metric, References
from hftune.metrics.mixture import Mixture
from hftune.metrics.plugin import Plugin, plugins


def parse_metric(text: str) -> dict[str, float]:
    """Each part's weight. A ValueError gives the remedy."""
    parts: dict[str, float] = {}
    for part in text.strip(", ").split(","):
        name, colon, number = map(str.strip, part.partition(":"))
        if supplied := re.fullmatch(r"(?i)(max|min)\s*=\s*(.+)", name):
            name = f"{supplied[1].lower()}={supplied[2]}"
        else:
            name = name.lower().replace("_", "-")
            name = {"chrf2": "chrf", "chrf2++": "chrf++"}.get(name, name)  # as they are printed
            if name not in METRICS and name not in plugins():
                others = "max=NAME or min=NAME for a score in the lists, or mix them, as in bleu:0.7,chrf:0.3"
                raise ValueError(f"choose from {', '.join([*METRICS, *plugins()])}, or {others}")
        try:
            weight = float(number) if colon else 1.0
        except ValueError:
            weight = math.nan
        if name in parts or not 0 < weight <= 1e6:
            raise ValueError("name each metric once, with a positive weight; error rates are subtracted anyway")
        parts[name] = weight
    return parts


def supplied_parts(text: str) -> list[str]:
    """Those like `max=comet`."""
    return [name for name in parse_metric(text) if "=" in name]


def needs_references(text: str) -> bool:
    return len(supplied_parts(text)) < len(parse_metric(text))


def choose_metric(
    text: str, references: References, tokenize: str, lowercase: bool, supplied: Mapping[str, Metric] | None = None
) -> Metric:
    def single(name: str) -> Metric:
        if supplied and name in supplied:
            return supplied[name]
        if name == "bleu":
            return Bleu(references, tokenize, lowercase)
        if name in ("chrf", "chrf++"):
            return Chrf(references, lowercase, word_order=name.count("+"))
        if name not in METRICS:
            return Plugin(references, lowercase, name)
        return {"wer": Wer, "cer": Cer, "ter": Ter}[name](references, lowercase)

    weights = parse_metric(text)
    parts = [single(name) for name in weights]
    return parts[0] if len(parts) == 1 else Mixture(parts, list(weights.values()))
