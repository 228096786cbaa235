"""hftune's online protocol: each line of JSON brings a sentence and the weights that have changed."""

import json
import sys

from .features import feature_sizes
from .kbest import kbest
from .search import Decoder


def serve(decoder: Decoder) -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        for name, value in request["weights"].items():
            decoder.weights.update({(name, i): v for i, v in enumerate(value if isinstance(value, list) else [value])})
        goal = decoder.search(tuple(request["source"].split()))
        candidates = [
            {
                "text": " ".join(words),
                "features": {
                    name: [features.get((name, i), 0.0) for i in range(size)]
                    for name, size in feature_sizes(features).items()
                },
            }
            for words, features, _ in kbest(goal, decoder.weights, request["k"])
        ]
        print(json.dumps({"id": request["id"], "candidates": candidates}), flush=True)
