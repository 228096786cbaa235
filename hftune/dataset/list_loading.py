"""Reading lists whole, lining them up with their references, and measuring them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hftune.core.errors import InputError, log
from hftune.core.progress import progress_bar
from hftune.dataset.answers import answers
from hftune.dataset.lists import ListDataset
from hftune.dataset.references import Scoring, references_of
from hftune.dataset.sentences import Sentences
from hftune.dataset.supplied import score_name, supplied_metric
from hftune.formats.lists.base import Request
from hftune.formats.lists.extractor import read_extracted
from hftune.formats.lists.reader import ListReader
from hftune.formats.segments import Segments
from hftune.formats.tables.names import plain
from hftune.metrics.bleu import CountedBleu
from hftune.metrics.choice import needs_references, supplied_parts
from hftune.spaces.features import DERIVED, derivations, short_name
from hftune.spaces.lists.nbest import NBest, in_order, merge, with_empty_outputs


def measured_lists(
    reader: ListReader, files: Sequence[Segments], scorings: Sequence[Scoring], progress: bool = False
) -> list[ListDataset]:
    """The same lists under each metric. `files` are their references."""
    parts = {part for one in scorings for part in supplied_parts(one.metric)}
    has_texts = any(needs_references(one.metric) for one in scorings)
    request = Request([part.partition("=")[2] for part in parts], references=has_texts and not files, repeats=False)
    table = merge(_counted((part for part, _ in reader.blocks(request)), progress))
    form, reading = reader.format, reader.reading
    if form.default_metric and not files:
        scorings = [one._replace(metric=form.default_metric) if one.metric == "bleu" else one for one in scorings]
        parts, has_texts = parts | {form.default_metric}, any(needs_references(one.metric) for one in scorings)
    table, sentences = _in_order(table, reader, keeps_empty=bool(files))
    scores = {part: score_name(part.partition("=")[2], table, form.left_out) for part in parts}
    form.roles |= {"metric": ", ".join(scores.values())} if scores else {}
    checked = sentences if has_texts else sentences._replace(missing_texts="", texts=list)
    references = references_of(checked, files, reading) if has_texts or files else []
    sentences.warn_of(missing := sentences.missing(table.sentence))
    table = with_empty_outputs(table, missing)
    is_empty = np.isin(table.sentence, missing)
    supplied = {part: supplied_metric(part, name, table, is_empty, reading.missing) for part, name in scores.items()}
    unwanted = _no_features(table, reader, set(scores.values()))
    table = table.without(unwanted) if unwanted else table
    every = (ListDataset.of(table, one.against(references, supplied)) for one in scorings)
    taken = frozenset(scores.values())
    return [replace(one, sentences=sentences, missing=reading.missing, left_out=taken) for one in every]


def extracted_lists(features: Sequence[str], scores: Sequence[str]) -> ListDataset:
    """The lists in the files of Moses' extractor, which have statistics in place of texts."""
    table = merge(read_extracted(features, scores))
    data = ListDataset.of(table, CountedBleu(table.texts.take(table.best_rows(np.zeros(len(table))))))
    return replace(data, sentences=data.sentences._replace(missing_texts="give the n-best lists themselves"))


def without_answers(data: ListDataset, reader: ListReader, named: Iterable[str]) -> ListDataset:
    """The lists without the features that give the metric away, except for those that the user has named."""
    asked = reader.asked() | set(map(plain, named))
    for name, _ in data.names.kept() if data.left_out else ():
        if name in data.left_out:
            raise InputError("init", f"{name} is the metric, and so can't be a feature too; remove its weight")
        sources = [source for step in derivations(name) for source in (step.score, step.field)]
        if set(map(plain, sources)) & set(map(plain, data.left_out)):
            raise InputError("derive", f"{short_name(name)} would give the metric away; leave it out")

    def is_suspect(name: str) -> bool:
        return plain(name) not in asked and not DERIVED.fullmatch(name)

    has_suspects = reader.paths and any(is_suspect(name) for name, _ in data.names.kept())
    found = answers(data.table, data.metric, data.measured, is_suspect) if has_suspects else []
    for name in found:
        cause = "which seems to be the answer: by itself it orders the candidates as their true scores do"
        remedy = "if new sentences will have it, give it a weight in --init, or name it in --field features=A,B"
        log.warning(f"{data.source}: left out {name}, {cause}; {remedy}")
    return data.without(found)


def _in_order(table: NBest, reader: ListReader, keeps_empty: bool) -> tuple[NBest, Sentences]:
    """The table in the order of its sentences. One without candidates counts only if it has a reference."""
    sentences, lines = Sentences.of(reader.format, table.sentence)
    table = in_order(replace(table, sentence=lines(table.sentence)))
    present = np.union1d(table.sentence, np.fromiter(sentences.references, np.int64))
    if not keeps_empty and len(present) < sentences.size:
        sentences.warn_of(sentences.missing(present), "those sentences don't count")
        table, sentences = replace(table, sentence=np.searchsorted(present, table.sentence)), sentences.only(present)

    def first_texts() -> list[str]:
        starts = np.flatnonzero(np.diff(table.sentence, prepend=-1))
        texts = dict(zip(table.sentence[starts].tolist(), table.texts.take(starts), strict=True))
        return [texts.get(s, "") for s in range(sentences.size)]

    return table, sentences._replace(texts=first_texts)


def _no_features(table: NBest, reader: ListReader, scores: set[str]) -> set[str]:
    """The names to leave out: the metric's own scores and those that the user didn't choose, unless weighted."""
    names, label = [name for name, _ in table.names.kept()], reader.format.default_metric.partition("=")[2]
    chosen, weighted = reader.chosen(names), set(map(plain, reader.weighted))
    unwanted = scores | {name for name in names if name == label or name not in chosen}
    return {name for name in unwanted if plain(name) not in weighted}


def _counted(parts: Iterable[NBest], progress: bool) -> Iterator[NBest]:
    with progress_bar(progress, desc="reading", unit=" lines", unit_scale=True) as bar:
        for part in parts:
            bar.update(len(part))
            yield part
