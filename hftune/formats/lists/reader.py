"""Lists of candidates in any format, which is recognised from the content unless the user names it."""

import bisect
import copy
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

import numpy as np

from hftune.core.errors import InputError, listed, quoted
from hftune.formats import LIST_FORMATS, TABLE_FORMATS
from hftune.formats.files import FilePath, Input, display_all, format_suffix
from hftune.formats.lists.base import Block, Format, Ranked, Request
from hftune.formats.lists.derived import Derived
from hftune.formats.lists.nbest.reader import NBestLists
from hftune.formats.reading import Reading
from hftune.formats.tables.fields import Field
from hftune.formats.tables.names import find, plain
from hftune.formats.writing import check_output
from hftune.spaces.features import DERIVED, FeatureNames, short_name
from hftune.spaces.lists.nbest import NBest, join_all


class ListReader:
    """Reads lists once, a block at a time, and writes them back. What else it found is then in `format`.

    `weighted` names the features with weights. These are derived or read even if they aren't features by default.
    """

    def __init__(self, lists: Sequence[str] | NBest, reading: Reading, weighted: Collection[str] = ()) -> None:
        self._lists, self.reading, self.weighted = lists, reading, weighted
        self.paths = [] if isinstance(lists, NBest) else lists
        self.source = lists.source if isinstance(lists, NBest) else display_all(lists)
        derive = [*filter(DERIVED.fullmatch, weighted), *reading.derive]
        self._derived = Derived(derive, reading.column, self.paths or [self.source])
        self.format: Format = NBestLists(self.source, reading)
        reading.applied.update(["column", "derive", "missing", "field.features"])

    def inputs(self) -> list[FilePath]:
        """Every file that may be read."""
        within: list[Path] = []
        for folder in filter(os.path.isdir, self.paths):
            within += (_recognise(Input(folder), self.reading) or Format).files_in(Path(folder))
        return [*self.paths, *within, *self._derived.files, *filter(None, [self.reading.words])]

    def blocks(self, request: Request = Request()) -> Iterator[tuple[NBest, Block | None]]:  # noqa: B008
        """Yield each block's candidates with the derived features added, and the block itself (None for arrays).

        A missing value is recorded in `names.gaps`. It is NaN if it is to be ranked last, and otherwise has no entry.
        """
        if isinstance(self._lists, NBest):
            yield self._derived.add_to(replace(self._lists, names=copy.deepcopy(self._lists.names))), None
        else:
            files, scores = self._files(), [*request.scores, *self.weighted, *self._derived.scores]
            first, request = next(files), request._replace(scores=scores, fields=self._derived.fields)
            request = request._replace(repeats=request.repeats or self._derived.needs_every_row)
            blocks = self.format.read(itertools.chain([first], files), request)
            for block in [_joined(blocks, request.write_back)] if self._derived.needs_whole_lists else blocks:
                if self._derived.needs_texts and (remedy := self.format.missing_texts):
                    remedy = remedy if "--field" in remedy else "use a format that has them"
                    raise InputError(self.source, f"the candidates have no texts to derive features from; {remedy}")
                part = self._derived.add_to(block.nbest, block.fields)
                if part.names.gaps and self.reading.missing != "last":
                    part = replace(part, features=part.features.entries(~np.isnan(part.features.values)))
                yield part, block
        self._derived.finish(self.source)

    def asked(self) -> set[str]:
        """The features that the user names, in `plain` spelling."""
        return {plain(name) for name in (*self.weighted, *self.reading.field.features)}

    def chosen(self, names: Sequence[str]) -> set[str]:
        """The features among `names` that --field features selects. Call it after reading."""
        given = self.reading.field.features
        for name in given:
            if not find(name, [*names, *self.format.groups]):
                found = listed([*names, *self.format.left_out], 20)
                raise InputError(self.source, f"there is no feature {quoted(name)}; choose from {found}")
        if not given or self.format.selects_features:
            return set(names)
        wanted = set(map(plain, given))
        return {name for name in names if DERIVED.fullmatch(name) or plain(name) in wanted}

    def describe(self, names: FeatureNames, unused: Collection[str] = ()) -> None:
        """Add a note for the user of the format, the fields' roles and the features that were read."""
        if self.format.infers_fields:
            unused = set(unused)
            features = [name for name, _ in names.kept() if name not in unused]
            parts = [f"{role} `{name}`" for role, name in self.format.roles.items()]
            parts.append(f"features {listed([*map(short_name, features)], 12)}" if features else "no features")
            unused = names.universal.intersection(unused) if self.format.is_sparse else unused
            left_out = [
                one for one in (*sorted(unused), *self.format.left_out) if one not in self.format.roles.values()
            ]
            rest = f"; left out {listed(left_out, 12)}" if left_out else ""
            self.reading.notes.append(f"read {self.source} as {self.format.name}, with {', '.join(parts)}{rest}")

    def check_output(self, output: FilePath | None, other_inputs: Sequence[FilePath]) -> None:
        """Before reading, check that the lists can be written back to `output`. None stands for stdout."""
        inputs = self.inputs()
        if any(map(os.path.isdir, inputs)):
            if not output or (os.path.exists(output) and not (os.path.isdir(output) and not os.listdir(output))):
                raise InputError(output or self.source, "these lists are written as a folder; name a new one with -o")
        elif output:
            check_output(Path(output), [*inputs, *other_inputs])

    def write(self, sentences: Iterable[Ranked], output: FilePath | None) -> Iterator[str]:
        """After reading, write the lists to `output` in their own format. Without an output, return their lines."""
        form, suffix = self.format, format_suffix(output or "")
        is_other_table = suffix[1:] in TABLE_FORMATS and suffix not in form.suffixes and not form.is_folder
        if is_other_table and suffix != format_suffix(self.paths[0]):
            remedy = f"end the name in {form.suffixes[0]}" if form.suffixes else "choose another ending"
            raise InputError(output, f"the lists are written in their own format, {form.name}; {remedy}")
        if form.is_binary and not output:
            raise InputError(self.source, f"{form.name} is not text; name a file for it with -o")
        self.reading.finish()
        if output:
            form.save(sentences, Path(output))
            return iter(())
        lines = form.write(sentences)
        assert not isinstance(lines, bytes)
        return lines

    def _files(self) -> Iterator[Input]:
        """Open each file in turn. The first sets `format`, and the others must have the same."""
        for i, path in enumerate(self.paths):
            file = Input(path)
            form = _format_of(file, self.reading).for_file(file, self.source, self.reading)
            if file.is_folder != form.is_folder:
                found = "this is a folder" if file.is_folder else "this is not a folder"
                raise InputError(file.name, f"{found}; leave out --format {self.reading.format}")
            if self._derived.files and not form.takes_columns:
                message = "no column can line up with folders; put a table of its scores beside each `text`"
                raise InputError(path, message)
            if i == 0:
                self.format = form
            elif form.name != self.format.name:
                message = f"this is {form.name}, but the first is {self.format.name}; merge only one kind"
                raise InputError(file.name, message)
            yield file


def _joined(blocks: Iterable[Block], write_back: bool) -> Block:
    """The blocks as one, since a sentence's candidates may be in any of them."""
    starts, rescorers, fields = [0], [], dict[str, Field]()

    def parts() -> Iterator[NBest]:
        for block in blocks:
            starts.append(starts[-1] + len(block.nbest))
            fields.update(block.fields)  # a table is a single block
            if write_back:
                rescorers.append(block.rescored)
            yield block.nbest

    def rescored(row: int, total: float) -> object:
        k = bisect.bisect(starts, row) - 1
        return rescorers[k](row - starts[k], total)

    return Block(join_all(parts()), rescored, fields)


def _format_of(file: Input, reading: Reading) -> type[Format]:
    """The format that the user named, or else the one that recognises the file."""
    if reading.format:
        if reading.format not in LIST_FORMATS:
            raise InputError("--format", f"lists can't be {reading.format}; choose from {', '.join(LIST_FORMATS)}")
        reading.applied.add("format")
        return cast(type[Format], resolve_name(LIST_FORMATS[reading.format]))
    found = _recognise(file, reading)
    if not found and file.is_folder:
        remedy = "name the lists in it, or give its forests with --forests"
        raise InputError(Path(file.name), f"this folder has no n-best tables of Kaldi or ESPnet; {remedy}")
    return found or NBestLists  # whose errors explain what else the file may be


def _recognise(file: Input, reading: Reading) -> type[Format] | None:
    """The first format that recognises the file. Each is imported only when its turn comes."""
    for path in dict.fromkeys(LIST_FORMATS.values()):
        form: type[Format] = resolve_name(path)
        suits_options = form.is_folder or form.takes_per_sentence or not reading.per_sentence
        if form.is_folder == file.is_folder and suits_options and form.recognises(file, reading):
            return form
    return None
