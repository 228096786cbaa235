"""Arrays that are built by appending, and that move to a temporary file when they grow large."""

import mmap
import tempfile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hftune.core.errors import InputError

IN_MEMORY = 128 << 20  # bytes


class Buffer:
    """An array to append to. Above `IN_MEMORY` it is a mapped file, so it may be larger than memory."""

    def __init__(self) -> None:
        self._memory, self._size = np.empty(0, np.uint8), 0
        self._file: IO[bytes] | None = None

    def append(self, array: NDArray[Any]) -> None:
        self._dtype, self._shape = array.dtype, array.shape[1:]
        end = self._size + array.nbytes
        if end > len(self._memory):
            # Pages that are never written cost nothing, whereas growing in small steps would leave holes in the heap.
            known, self._memory = self._memory, np.empty(end + (IN_MEMORY if self._size else 0), np.uint8)
            self._memory[: self._size] = known[: self._size]
        self._memory[self._size : end], self._size = array.ravel().view(np.uint8), end
        if self._size > (IN_MEMORY if self._file is None else IN_MEMORY // 16):
            self._flush()

    def array(self) -> NDArray[Any]:
        """All that was appended, which the buffer then gives up."""
        if self._file is None:
            known, self._memory = self._memory, np.empty(0, np.uint8)
            known.resize(self._size, refcheck=False)
            return known.view(self._dtype).reshape(-1, *self._shape)
        with self._flush() as file:
            memory = mmap.mmap(file.fileno(), 0)
        return np.frombuffer(memory, self._dtype).reshape(-1, *self._shape)

    def _flush(self) -> IO[bytes]:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(self._memory.data[: self._size])
            self._file.flush()
        except OSError as error:
            remedy = "make room, or set TMPDIR to a larger disk"
            raise InputError(tempfile.gettempdir(), f"can't hold the lists: {error.strerror}; {remedy}") from None
        self._memory, self._size = np.empty(0, np.uint8), 0
        return self._file
