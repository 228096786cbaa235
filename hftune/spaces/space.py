"""What a learner may ask of the candidates, however they are stored.

No search wins by a tie: among candidates with equal scores it returns the one that the metric likes least.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

from hftune.core.arrays import Bools, Floats, Ints
from hftune.metrics.metric import Gain
from hftune.spaces.envelope import Envelope
from hftune.spaces.lists.nbest import NBest
from hftune.spaces.lists.relations import Relations
from hftune.spaces.sparse import SparseVector

# Values of μ in argmax w·h − μB. Any μ < 0 gives a hope.
HOPE, ONE_BEST, FEAR = -1.0, 0.0, 1.0


class Candidate(NamedTuple):
    features: SparseVector  # h(d)
    stats: Floats  # b(d)
    gain: float  # B(d)


class Space(Protocol):
    """The candidates of one sentence."""

    def search(self, w: Floats, gain: Gain, *mus: float) -> list[Candidate]:
        """For each μ, argmax w·h(d) − μ·B(d)."""

    def local_oracle(self, w: Floats, gain: Gain, k: int) -> Candidate:
        """argmax B(d) among the model's k best."""

    def reference(self, w: Floats, gain: Gain) -> Candidate | None:
        """The model's best derivation of a reference, if there is one."""

    def covariance(self, w: Floats, gain: Gain, temperature: float, tau: float) -> SparseVector:
        """Cov(B − τσ, h) under P(d) ∝ exp σ(d), where σ = w·h / temperature. Ids may repeat, and add up."""


class Ranking(Protocol):
    """All sentences under one weight vector w."""

    def best_stats(self) -> Floats:
        """The statistics of each sentence's 1-best."""

    def envelope(self, u: Floats) -> Envelope:
        """The summed statistics of the 1-best outputs along the line w + γu."""

    def moved(self, change: Floats) -> "Ranking":
        """The ranking under w + change, at the cost of the features that change."""


class Corpus(Protocol):
    """The search spaces of all sentences."""

    @property
    def spaces(self) -> Sequence[Space]: ...

    @property
    def with_hopeless(self) -> Self:
        """The corpus with its hopeless candidates, which learners don't see; `self` if there are none."""

    def rank(self, w: Floats) -> Ranking: ...

    def subset(self, sentences: Ints) -> Self:
        """A view of these sentences, which keeps the feature spreads of the full corpus."""

    def listed(self, w: Floats, known: "Listed | None" = None) -> "Listed":
        """The candidates as lists: all of them, or for forests the k best under w together with the `known` ones."""

    def with_best(self, known: "Listed", weights: Sequence[Floats]) -> "Listed":
        """The `known` lists, together with each sentence's 1-best under each of these weights."""


class TuningSet(Corpus, Protocol):
    """A corpus that also knows the scale of its features."""

    @property
    def is_dense(self) -> Bools:
        """By feature, whether most candidates have it."""

    @property
    def commonness(self) -> Floats:
        """By feature, 1 if it is dense, and otherwise the share of the sentences in which it varies."""

    @property
    def relations(self) -> Relations: ...

    def feature_spreads(self) -> Floats:
        """How much each feature varies among a sentence's candidates, or 0 if it never does."""

    def score_spread(self, w: Floats) -> float:
        """How much the model score varies among a sentence's candidates."""

    def beats_chance(self, w: Floats) -> bool:
        """Whether the 1-best candidates have a higher total gain than candidates picked at random."""


class Listed(TuningSet, Protocol):
    """A tuning set with a row for each candidate. The arrays may also hold sentences that aren't among `sentences`."""

    table: NBest
    stats: Floats
    first_row: Ints
    quality: Floats  # each candidate's gain as a sentence on its own

    @property
    def sentences(self) -> Ints: ...

    @property
    def varying_sentences(self) -> Ints:
        """By feature, the number of sentences in which it varies."""

    def expectation(self, w: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Each sentence's E[b] under P(d) ∝ exp w·h(d), and a function from a gradient by E[b] to that by w."""
