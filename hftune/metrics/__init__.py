"""Metrics: a candidate's additive statistics, and the score of their sum."""

# Names only, so that the command line can list them without loading numba or sacrebleu.
METRICS = ("bleu", "chrf", "chrf++", "ter", "wer", "cer")
TOKENIZERS = ("13a", "none", "intl", "zh", "char", "ja-mecab", "ko-mecab")
