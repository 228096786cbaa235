"""The base class of all formats of lists."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from hftune.formats.files import Input
from hftune.formats.ids import SentenceIds
from hftune.formats.reading import Reading
from hftune.formats.tables.fields import Field
from hftune.formats.writing import write_files
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import NBest

TOTAL = "decoder_total"


class Request(NamedTuple):
    """What a command needs from the lists, besides their candidates."""

    scores: Collection[str] = ()  # fields to read as numbers, even if they aren't features by default
    fields: Collection[str] = ()  # fields to pass on as they are, for derived features
    references: bool = False
    write_back: bool = False
    totals: bool = False  # whether to read the totals of an n-best list, as the feature TOTAL
    repeats: bool = True  # whether a candidate that came before must be given again


class Block(NamedTuple):
    """Consecutive candidates. A missing value is NaN."""

    nbest: NBest
    rescored: Callable[[int, float], Any]  # given a row and its new total, returns what `Format.write` needs for it
    fields: Mapping[str, Field] = {}  # those of `Request.fields`, if the format has any


class Ranked(NamedTuple):
    """The candidates of one sentence, to be written back."""

    sentence: int  # as the blocks number it
    candidates: Sequence[tuple[float, Any]]  # each total with the result of `Block.rescored`, best first


class Format(ABC):
    """Recognises, reads and writes back one kind of list.

    One object reads all the files that are merged, and fills in its attributes as it does.
    """

    name: str  # in messages
    suffixes: tuple[str, ...] = ()  # the endings of tables, such as .csv, that suit its output
    default_metric = ""  # used if there are no references
    is_sparse = False  # whether a feature that the lists never name is 0, so that a weight for it is no error
    is_folder = False  # whether a list is a folder rather than a file
    is_binary = False  # whether `write` returns bytes
    infers_fields = True  # whether the user should be told which fields were taken for what
    selects_features = False  # whether `read` itself applies --field features
    takes_per_sentence = False  # whether sentences may lack ids, and be given by --per-sentence
    takes_columns = True  # whether the candidates have an order that a --column file can follow
    drops_duplicates = False  # when writing; in most formats, equal candidates may differ in fields that aren't read

    def __init__(self, source: str, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.names, self.ids = FeatureNames(is_ordered=False, is_complete=not self.is_sparse), SentenceIds()
        self.references: dict[int, Sequence[str]] = {}  # those that come with the candidates
        self.missing_texts = ""  # advice for the user, if the candidates have no texts
        self.roles: dict[str, str] = {}  # the fields that were taken for the id, the text and the reference
        self.left_out: list[str] = []  # the fields that were not used
        self.groups: set[str] = set()  # fields whose members are features

    @classmethod
    @abstractmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        """Whether the file has this format, judging by its name and `head`."""

    @classmethod
    def for_file(cls, file: Input, source: str, reading: Reading) -> Self:
        """Make the object that reads this file. A class with several variants chooses one here."""
        return cls(source, reading)

    @classmethod
    def files_in(cls, folder: Path) -> list[Path]:
        """The files that may be read, for a list that is a folder."""
        return list(folder.iterdir())

    @abstractmethod
    def read(self, files: Iterable[Input], request: Request) -> Iterator[Block]:
        """Yield the candidates of all the files, in order."""

    def write(self, sentences: Iterable[Ranked]) -> Iterator[str] | bytes:
        """The lines or bytes of the reordered lists. By default, `Block.rescored` gave each candidate's line."""
        return (line for ranked in sentences for _, line in ranked.candidates)

    def save(self, sentences: Iterable[Ranked], path: Path) -> None:
        lines = self.write(sentences)
        write_files({path: lines if isinstance(lines, bytes) else "".join(line + "\n" for line in lines)})
