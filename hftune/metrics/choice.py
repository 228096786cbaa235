"""From the setting `metric`, such as `wer` or `bleu:0.7,chrf:0.3`, to a metric."""

import math

from hftune.metrics import METRICS
from hftune.metrics.bleu import Bleu
from hftune.metrics.chrf import Chrf
from hftune.metrics.metric import Metric
from hftune.metrics.mixture import Mixture
from hftune.metrics.plugin import Plugin, plugins
from hftune.metrics.text_metric import References


def parse_metric(text: str) -> dict[str, float]:
    """Each part's weight. A ValueError gives the remedy."""
    parts: dict[str, float] = {}
    for part in text.strip(", ").split(","):
        name, colon, number = map(str.strip, part.partition(":"))
        name = {"chrf2": "chrf", "chrf2++": "chrf++"}.get(name, name)  # as they are printed
        if name not in METRICS and name not in plugins():
            raise ValueError(f"choose from {', '.join([*METRICS, *plugins()])}, or mix them, as in bleu:0.7,chrf:0.3")
        try:
            weight = float(number) if colon else 1.0
        except ValueError:
            weight = math.nan
        if name in parts or not 0 < weight <= 1e6:
            raise ValueError("name each metric once, with a positive weight; error rates are subtracted anyway")
        parts[name] = weight
    return parts


def choose_metric(text: str, references: References, tokenize: str, lowercase: bool) -> Metric:
    def single(name: str) -> Metric:
        if name == "bleu":
            return Bleu(references, tokenize, lowercase)
        if name in ("chrf", "chrf++"):
            return Chrf(references, lowercase, word_order=name.count("+"))
        if name not in METRICS:
            return Plugin(references, lowercase, name)
        from hftune.metrics.error_rates import Cer, Ter, Wer  # BLEU needn't wait for rapidfuzz

        return {"wer": Wer, "cer": Cer, "ter": Ter}[name](references, lowercase)

    weights = parse_metric(text)
    parts = [single(name) for name in weights]
    return parts[0] if len(parts) == 1 else Mixture(references, parts, list(weights.values()))
