"""A decoder's lists: their lengths as features, supplied scores, and the part of the total that isn't printed."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.errors import InputError, listed, log
from hftune.dataset.lists import ListDataset
from hftune.dataset.supplied import score_name, supplied_metric
from hftune.formats.files import display_all, expand
from hftune.formats.segments import Segments
from hftune.formats.weights.base import Weights
from hftune.formats.weights.unnamed import UNNAMED
from hftune.formats.weights.vector import REST, WeightVector, as_vector
from hftune.loop.completion import complete
from hftune.loop.decoders.input import DecoderInput
from hftune.loop.decoders.output import DecodedLists, read_kept, read_lists, split_totals, with_derived
from hftune.loop.decoding_set import Decode, Decoded, DecodingSet
from hftune.loop.settings import LoopSettings
from hftune.loop.store import stored_list
from hftune.loop.totals import SAMPLE_ROWS, DecodedRows, Finding, begin_with_lowest, examine
from hftune.metrics.choice import supplied_parts
from hftune.metrics.metric import Measured, Metric, reported_score
from hftune.spaces.features import LENGTHS, short_name
from hftune.spaces.lists.nbest import NBest, in_order, join_all, merge, with_empty_outputs
from hftune.spaces.lists.pooling import pooled
from hftune.spaces.lists.spread import score_spread

_ROUNDING = 1e-3  # of the spread of scores; decoders print about six digits
_MOST_DENSE = 200


class ListSet(DecodingSet):
    def __init__(self, name: str, source: DecoderInput, files: list[Segments], settings: LoopSettings) -> None:
        super().__init__(name, source, files, settings)
        # By the decodes' folders:
        self._unscored: dict[Path, DecodedLists] = {}
        self._samples: dict[Path, DecodedRows | None] = {}
        self._findings: dict[tuple[Path, ...], Finding] = {}

    def complete(self, decode: Decode) -> None:
        lines = self._lines(decode)
        complete(self.output(decode), lines, decode.weights, self._settings.decoding.output, is_pooled=True)
        self._unscored[decode.folder] = _merged(lines)  # reading again would drop what was added

    def lists(self, decode: Decode) -> DecodedLists:
        return self._unscored.get(decode.folder) or _merged(self._lines(decode))

    def score(self, decodes: Sequence[Decode]) -> Decoded:
        """The first candidate is the decoder's choice, which may rest on features that it doesn't print."""
        weights, is_tuned = decodes[-1].weights, self.name == "tune"
        printed, totals = split_totals(
            self._stored(decodes[-1])[0] if is_tuned else self._in_lines(self.lists(decodes[-1]))
        )
        self._unscored.clear()
        firsts = np.flatnonzero(np.diff(printed.sentence, prepend=-1))
        best = self._measured(printed.take(firsts), None)
        decoded = Decoded(best.metric, reported_score(best.metric, best.measured.stats), "")
        if not is_tuned:
            return decoded
        digest = hashlib.sha256()
        for array in (printed.sentence, printed.texts.data, *printed.features):
            digest.update(array.data)
        table, finding = self._weighted(self._with_lengths(printed), weights), self._examine(decodes)
        self._check_flags(printed, table, weights, has_totals=not np.isnan(totals).all())
        carried = f"what the features leave of the decoder's totals counts as an untuned {REST}"
        if finding.factor and len(decodes) == 1:
            self._reading.notes.append(carried)
        elif finding.factor and self.has_new_rest(decodes):
            log.info(carried)
        self._warn_of_uncounted(table, weights)
        own = table.without(self._score_names(table).values())
        scores = own.features.dot(as_vector(weights, own.names, own.source) if own.names.size else np.empty(0))
        if not finding.factor and begin_with_lowest(scores, table.sentence):
            finding = finding._replace(fault="costs")
        scores = np.nan_to_num(totals / finding.factor, nan=-np.inf) if finding.factor else scores
        margin = 0 if finding.factor else _ROUNDING * score_spread(scores, np.append(firsts, len(table)))
        outscored = int(np.count_nonzero(np.maximum.reduceat(scores, firsts) > scores[firsts] + margin))
        return decoded._replace(digest=digest.hexdigest(), outscored=outscored, totals=finding)

    def has_new_rest(self, decodes: Sequence[Decode]) -> bool:
        return len(decodes) > 1 and bool(self._examine(decodes).factor) != bool(self._examine(decodes[:-1]).factor)

    def has_other_totals(self, one: Decode, other: Decode) -> bool:
        return not np.array_equal(
            split_totals(self._stored(one)[0])[1], split_totals(self._stored(other)[0])[1], equal_nan=True
        )

    def dataset(self, decodes: Sequence[Decode]) -> ListDataset:
        factor = self._examine(decodes).factor
        if factor and self._earlier_lists:
            log.warning("the stored lists lack the part of the total that the decoder doesn't print, and are left out")
        earlier, decodes = [] if factor else self._earlier_lists, decodes[-(self._settings.window or len(decodes)) :]

        def parts() -> Iterator[tuple[NBest, Measured]]:
            for stored, measured in earlier:
                yield self._weighted(self._with_lengths(split_totals(stored)[0]), decodes[-1].weights), measured
            yield from (self._part(decode, factor) for decode in decodes if not factor or self._sample(decode))

        sources = [
            *(expand(self._settings.earlier_lists) if earlier else []),
            *(str(self.output(one)) for one in decodes),
        ]
        table, measured = pooled(parts(), display_all(sources))
        if factor:
            table = replace(table, features=table.features.with_columns(table.names.size, measured.stats[:, -1:]))
            table.names.add(REST, 1)
            measured = measured._replace(stats=np.ascontiguousarray(measured.stats[:, :-1]))
        return self._measured(table, measured)

    def _part(self, decode: Decode, factor: float | None) -> tuple[NBest, Measured]:
        """A decode's share of the pool. Its rest is a further statistic, as rounding would make candidates seem new."""
        table, measured = self._stored(decode)
        table, totals = split_totals(table)
        table = self._weighted(self._with_lengths(table), decode.weights)
        if not factor:
            return table, measured
        rest = totals / factor - table.features.dot(_vector(decode.weights, table))
        measured = measured._replace(stats=np.column_stack([measured.stats, rest]))
        if len(rows := np.flatnonzero(~np.isnan(totals))) == len(table):
            return table, measured
        return table.take(rows), Measured(measured.stats[rows], measured.is_reference[rows])

    @cached_property
    def _metric(self) -> Metric | None:
        """None if it depends on supplied scores, and so on the candidates."""
        scoring = self._settings.scoring
        return None if supplied_parts(scoring.metric) else scoring.against(self.references)

    @cached_property
    def _earlier_lists(self) -> list[tuple[NBest, Measured]]:
        if not (paths := expand(self._settings.earlier_lists)):
            return []
        return [self._with_stats(self._in_lines(read_lists(paths, self._settings.decoding.output)))]

    def _lines(self, decode: Decode) -> DecodedLists:
        return read_kept(self.output(decode), self._settings.decoding.output, join_all)

    def _stored(self, decode: Decode) -> tuple[NBest, Measured]:
        def read() -> NBest:
            return self._in_lines(self.lists(decode))

        if self._metric and decode.is_ours:
            return stored_list(self.output(decode), self._metric, read)
        return self._with_stats(read())

    def _in_lines(self, lists: DecodedLists) -> NBest:
        table = lists.table
        return in_order(replace(table, sentence=self.source.lines(lists.ids, table.source)[table.sentence]))

    def _with_stats(self, table: NBest) -> tuple[NBest, Measured]:
        if self._metric:
            return table, self._metric.measure(table.texts, table.sentence)
        return table, Measured(np.zeros((len(table), 1)), np.zeros(len(table), np.bool_))

    def _measured(self, table: NBest, measured: Measured | None) -> ListDataset:
        if self._metric:
            data = ListDataset.of(table, self._metric, self.source.size, measured)
        else:
            self.sentences.warn_of(missing := self.sentences.missing(table.sentence))
            table, names = with_empty_outputs(table, missing), self._score_names(table)
            is_empty = np.isin(table.sentence, missing)
            supplied = {part: supplied_metric(part, name, table, is_empty, "zero") for part, name in names.items()}
            data = ListDataset.of(
                table.without(names.values()), self._settings.scoring.against(self.references, supplied)
            )
        return replace(data, sentences=self.sentences)

    def _score_names(self, table: NBest) -> dict[str, str]:
        return {
            part: score_name(part.partition("=")[2], table) for part in supplied_parts(self._settings.scoring.metric)
        }

    def _with_lengths(self, table: NBest) -> NBest:
        return with_derived(table, self._settings.derived)

    def _weighted(self, table: NBest, weights: Weights) -> NBest:
        """Where only some weights are tuned, the table without the features that have none."""
        if not self._settings.limits.only:
            return table
        needed = {
            *WeightVector(weights, table.names, table.source).weighted_names(),
            *self._score_names(table).values(),
        }
        return table.without([name for name, _ in table.names.groups if name not in needed])

    def _check_flags(self, printed: NBest, table: NBest, weights: Weights, has_totals: bool) -> None:
        """Refuse a {weight:NAME} without its feature, or without anything to weigh it against."""
        only, names = self._settings.limits.only, [name for name, _ in printed.names.kept()]
        known = {spelling for name in table.names.labels() for spelling in (name, short_name(name))}
        if unknown := [name for name in only if name not in known]:
            remedy = f"have it print one, or choose from {listed([*names, 'words'], 12)}"
            raise InputError("decoder.command", f"the decoder prints no feature for {{weight:{unknown[0]}}}; {remedy}")
        others = sorted(printed.names.universal - dict(table.names.groups).keys())
        is_anchored = any(
            any(entry.values)
            for name, entry in weights.entries.items()
            if name in known and short_name(name) not in only
        )
        if others and not is_anchored and not has_totals:
            remedy = "give those that it applies their weights in `init`, or have it print each candidate's `total`"
            raise InputError("decoder", f"it prints {listed(others)}, with no weight here; {remedy}")

    def _warn_of_uncounted(self, table: NBest, weights: Weights) -> None:
        limits, known = self._settings.limits, {short_name(name) for name, _ in table.names.kept()}
        for name in LENGTHS:
            if name in weights.entries and name not in (*known, *limits.fixed) and not limits.only:
                log.warning(f"the decoder prints no {name}, so its weight isn't tuned; set `derive: {name}`")

    def _examine(self, decodes: Sequence[Decode]) -> Finding:
        """What the last decode's totals show, beside the two decodes before it and the first two."""
        if (key := tuple(one.folder for one in decodes)) not in self._findings:
            earlier = filter(None, map(self._sample, [*decodes[-2:1:-1][:2], *decodes[:-1][1::-1]]))
            self._findings[key] = examine(latest, [*earlier]) if (latest := self._sample(decodes[-1])) else Finding()
        return self._findings[key]

    def _sample(self, decode: Decode) -> DecodedRows | None:
        if decode.folder not in self._samples:
            self._samples[decode.folder] = self._new_sample(decode)
        return self._samples[decode.folder]

    def _new_sample(self, decode: Decode) -> DecodedRows | None:
        """The first sentences of a decode. None if it has no totals, or if it may have used weights of its own."""
        stored = self._stored(decode)[0]
        end = np.searchsorted(stored.sentence, stored.sentence[:SAMPLE_ROWS][-1], "right")
        printed, totals = split_totals(stored.take(np.arange(end)))
        if not len(rows := np.flatnonzero(~np.isnan(totals))) or UNNAMED in decode.weights.entries:
            return None
        table = self._with_lengths(printed.take(rows))
        table = table.without(self._score_names(table).values())
        lookup, names, labels = (
            WeightVector(decode.weights, table.names, table.source),
            table.names,
            table.names.labels(),
        )
        dense = [(name, at) for name, at in names.kept() if name in names.universal][:_MOST_DENSE]
        w, weighted = lookup.so_far(), lookup.weighted_names()
        is_tuned = ~self._settings.limits.on(names, None, strict=False).fixed
        if any(name not in weighted and is_tuned[at].any() for name, at in dense):
            return None
        ids = np.array([j for _, at in dense for j in at], np.int64)
        sparse = table.features.dot(np.where(np.isin(np.arange(len(w)), ids), 0, w))
        x, columns = np.column_stack([table.features.columns(ids), sparse]), [labels[j] for j in ids]
        tuned, texts = np.append(is_tuned[ids], True), list(table.texts)
        return DecodedRows(
            [*columns, "the sparse features"], tuned, np.append(w[ids], 1), x, totals[rows], table.sentence, texts
        )


def _merged(lists: DecodedLists) -> DecodedLists:
    return lists._replace(table=merge([lists.table]))


def _vector(weights: Weights, table: NBest) -> Floats:
    return WeightVector(weights, table.names, table.source).so_far()
