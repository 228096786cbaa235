"""Forests and lattices. The format of each file is recognised from its content."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hftune.errors import InputError
from hftune.formats.files import Chunk, FilePath, NotText, display, display_all, read_chunks
from hftune.formats.forests import cdec, cdec_json, jsonl, kaldi, moses, slf
from hftune.formats.forests.draft import Draft
from hftune.formats.forests.names import Namer
from hftune.formats.forests.paths import forest_files, number_of
from hftune.formats.forests.sections import MAX_FOREST_BYTES
from hftune.spaces.forest.forest import Forest
from hftune.spaces.nbest import MAX_SENTENCES

_KNOWN = "a forest of cdec or Moses, a lattice in HTK's SLF or Kaldi's text format, or JSON lines"


class Sentence(NamedTuple):
    id: int
    forest: Forest | None  # None where the decoder found no output


class ForestReader:
    """Reads a forest at a time. `names` grows as it goes."""

    def __init__(self, patterns: Sequence[FilePath], words: FilePath | None = None) -> None:
        self.files = forest_files(patterns)
        self.source = display_all(patterns)
        self._namer, self._symbols = Namer(), kaldi.SymbolTables(words)
        self.names, self.spellings = self._namer.names, self._namer.spellings

    def inputs(self) -> list[FilePath]:
        """Every file that it may read."""
        return [*self.files, *filter(None, set(map(self._symbols.path, self.files)))]

    def __iter__(self) -> Iterator[Sentence]:
        numbered = None
        for position, (path, draft, given) in enumerate(itertools.chain.from_iterable(map(self._read, self.files))):
            numbered = given is not None if numbered is None else numbered
            if numbered != (given is not None):
                found = "has no sentence id, unlike the first" if numbered else "has a sentence id, unlike the first"
                raise InputError(display(path), f"this forest {found}; number all of them or none")
            if (given or 0) >= MAX_SENTENCES:
                message = f"{given} is no sentence id; number the sentences from 0, up to {MAX_SENTENCES - 1:,}"
                raise InputError(display(path), message)
            yield Sentence(position if given is None else given, self._namer.forest(draft) if draft else None)
        self._namer.finish()

    def _read(self, path: str) -> Iterator[tuple[str, Draft | None, int | None]]:
        """Each forest of the file, with the id that it or the file's name gives."""
        drafts, is_lattice = self._drafts(path)
        number = None if is_lattice else number_of(path)  # lattices are named after utterances
        first = list(itertools.islice(drafts, 1 if number is None else 2))
        if len(first) > 1 and not (first[0] and first[0].id is not None):
            if len(self.files) > 1:
                message = f"the name says sentence {number}, but there are several forests; rename the file"
                raise InputError(path, message)
            number = None
        for draft in itertools.chain(first, drafts):
            yield path, draft, number if draft is None or draft.id is None else draft.id

    def _drafts(self, path: str) -> tuple[Iterator[Draft | None], bool]:
        name, rest = display(path), read_chunks(path, MAX_FOREST_BYTES)
        try:
            first = next(rest, Chunk(b"", 1))
        except NotText:
            remedy = "have cdec write --show_cfg_search_space, or Kaldi `ark,t:`, or save the file as UTF-8"
            raise InputError(name, f"this is not UTF-8 text; {remedy}") from None
        chunks, head = itertools.chain([first], rest), first.data[: 1 << 16].lstrip()
        for decoder in (moses, cdec, cdec_json, jsonl):
            if decoder.BEGINNING.match(head):
                return decoder.read(name, chunks), False
        if slf.BEGINNING.match(head):
            return slf.read(name, chunks), True
        if kaldi.BEGINNING.match(head):
            return kaldi.read(name, chunks, self._symbols.of(path)), True
        if not head:
            raise InputError(name, "there is no forest; check that the decoder wrote it, or remove the file")
        if re.match(rb"\d+\s*\|\|\|", head):
            raise InputError(name, "this is an n-best list, not a forest; give it as one", 1)
        raise InputError(name, f"the format is unknown; give {_KNOWN}", 1)
