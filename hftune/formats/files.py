"""Reading text from files, pipes and compressed files."""

import codecs
import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from xopen import xopen

from hftune.core.errors import InputError
from hftune.core.threads import map_ahead

FilePath = str | os.PathLike[str]

MAX_LINE_BYTES = 16 << 20
MAX_WHOLE_BYTES = 1 << 30  # of references, weights and whatever else is held as one text
COMPRESSION = re.compile(r"\.(gz|bz2|xz|zst)\Z")
_CHUNK_BYTES = 1 << 20
_NOT_UTF8 = "this is not UTF-8 text, but perhaps UTF-16 or a Windows code page; save the file as UTF-8"


class NotText(InputError):
    pass


class InMemory(str):
    """The name of a table in memory, such as `<nbest>`, which goes wherever a path does and carries the table along."""

    content: Iterable[bytes]

    def __new__(cls, name: str, content: Iterable[bytes]) -> Self:
        self = super().__new__(cls, name)
        self.content = content
        return self


class Chunk(NamedTuple):
    """Whole lines of valid UTF-8, each ending in a line feed."""

    data: bytes
    first_line: int

    def line_at(self, position: int) -> int:
        return self.first_line + int(np.count_nonzero(np.frombuffer(self.data, np.uint8)[:position] == ord("\n")))


def display(path: FilePath) -> str:
    return "<stdin>" if path == "-" else str(os.fspath(path))


def display_all(paths: Sequence[FilePath]) -> str:
    return display(paths[0]) if len(paths) == 1 else f"{display(paths[0])} (with {len(paths) - 1} more)"


def format_suffix(path: FilePath) -> str:
    """The name's last suffix before that of any compression, in lower case: `.json` for `w.JSON.gz`."""
    _, dot, suffix = COMPRESSION.sub("", os.path.basename(path).lower()).rpartition(".")
    return dot + suffix if dot else ""


def expand(patterns: Iterable[FilePath]) -> list[str]:
    """The paths, with each glob replaced by its sorted matches. A glob without any is kept, and fails on opening."""
    paths: list[str] = []
    for pattern in [os.fspath(pattern) for pattern in patterns]:
        is_plain = isinstance(pattern, InMemory) or os.path.exists(pattern)
        paths += [pattern] if is_plain else sorted(glob.glob(pattern)) or [pattern]
    return paths


class Input:
    """A file, pipe, folder or table in memory. Its `head` can be looked at before the rest is read."""

    def __init__(self, path: FilePath, whole: bool = False) -> None:
        """With `whole`, the content is kept in memory, so that it can be read more than once."""
        self.name, self.is_folder = display(path), os.path.isdir(path) and not whole
        self._is_in_memory = isinstance(path, InMemory)
        blocks = iter(()) if self.is_folder or self._is_in_memory else _read_blocks(path)
        first = next(blocks, b"")
        self.head = first.removeprefix(codecs.BOM_UTF8).decode(errors="replace")
        self.is_parquet = first.startswith(b"PAR1") and b"\0" in first
        # Otherwise only a line feed ends a line, as for sacrebleu and the decoders: corpora have stray CRs.
        self._has_mac_lines = "\r" in self.head.strip() and "\n" not in self.head.strip()
        self.head = self.head.replace("\r", "\n") if self._has_mac_lines else self.head
        self.blocks: Iterable[bytes] = itertools.chain([first], blocks)
        if isinstance(path, InMemory):  # it has typed columns and no lines, and so is read as Parquet is
            self.is_parquet, self.head, self.blocks = True, self.name, path.content
        elif whole:
            self.blocks = list(self._limited())

    def chunks(self, longest_line: int = MAX_LINE_BYTES) -> Iterator[Chunk]:
        if self._is_in_memory:
            raise InputError(self.name, "a table in memory has no format; leave that option out")
        line, rest, size = 1, list[bytes](), 0
        for block in self.blocks:
            block = block.replace(b"\r", b"\n") if self._has_mac_lines else block
            end = block.rfind(b"\n") + 1
            if size + (block.find(b"\n") if end else len(block)) > longest_line:
                message = f"the line is longer than {longest_line >> 20} MiB; check the file's line ends"
                raise InputError(self.name, message, line)
            if end:
                yield (chunk := self._checked(b"".join([*rest, memoryview(block)[:end]]), line))
                line, rest, size = chunk.line_at(len(chunk.data)), [], 0
            rest.append(block[end:])
            size += len(block) - end
        if size:
            yield self._checked(b"".join([*rest, b"\n"]), line)

    def text(self, longest_line: int = MAX_LINE_BYTES) -> str:
        return "".join(chunk.data.decode() for chunk in self.chunks(longest_line))

    def _limited(self) -> Iterator[bytes]:
        size = 0
        for block in self.blocks:
            if (size := size + len(block)) > MAX_WHOLE_BYTES:
                raise InputError(self.name, f"the text is larger than {MAX_WHOLE_BYTES >> 20:,} MiB; split the data")
            yield block

    def _checked(self, data: bytes, line: int) -> Chunk:
        if codecs.BOM_UTF8[0] in data:  # after `cat`, there may be one for each file
            data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
        chunk, done, view = Chunk(data, line), 0, memoryview(data)
        try:
            while done < len(data):  # in small pieces, as the text of large ones would fragment the heap
                done += codecs.utf_8_decode(view[done : done + (1 << 15)])[1]
        except UnicodeDecodeError as error:
            raise NotText(self.name, _NOT_UTF8, chunk.line_at(done + error.start)) from None
        if line == 1 and data[:6].count(0) == 3:  # UTF-16 without a byte order mark
            raise NotText(self.name, _NOT_UTF8, 1)
        return chunk


def read_chunks(path: FilePath, longest_line: int = MAX_LINE_BYTES) -> Iterator[Chunk]:
    if os.path.isdir(path):
        raise InputError(display(path), "Is a directory; check the path")
    yield from Input(path).chunks(longest_line)


def _read_blocks(path: FilePath) -> Iterator[bytes]:
    try:
        with xopen(path, "rb", threads=0) as file:
            yield (first := file.read(_CHUNK_BYTES))
            reads_ahead = len(first) == _CHUNK_BYTES and os.path.isfile(path)  # a silent pipe would hold up the exit
            with contextlib.closing(map_ahead(file.read, itertools.repeat(_CHUNK_BYTES), int(reads_ahead))) as blocks:
                yield from itertools.takewhile(bool, blocks)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(display(path), f"{error.strerror}; check the path") from None
    except Exception as error:  # each decompressor raises its own type
        raise InputError(display(path), f"the file is damaged or cut short ({error}); write it again") from None


def numbered_lines(chunks: Iterable[Chunk]) -> Iterator[tuple[int, str]]:
    """Yield each line's number and its text, without the white space around it."""
    for chunk in chunks:
        yield from enumerate((line.strip(" \t\r") for line in chunk.data.decode().split("\n")[:-1]), chunk.first_line)


def read_text(path: FilePath) -> str:
    return Input(path, whole=True).text()


def split_lines(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.split("\n")[:-1]]
