"""Temporary storage for the parts of a table that wait for its end."""

import contextlib
import marshal
import tempfile
import weakref
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hftune.core.errors import InputError

IN_MEMORY = 16 << 20  # bytes


class Spool:
    """Bytes to append to, which move to a temporary file above `IN_MEMORY`.

    The file is read rather than mapped, so that it never counts as the process's memory.
    """

    def __init__(self) -> None:
        self.file, self._size = tempfile.SpooledTemporaryFile(IN_MEMORY), 0  # noqa: SIM115
        weakref.finalize(self, _close, self.file)

    def put(self, data: Any) -> Callable[[], bytes]:
        """Store a contiguous buffer, and return a function that reads it back."""
        start, size = self._size, memoryview(data).nbytes
        try:
            self.file.seek(start)
            self.file.write(data)
            self.file.flush()
        except OSError as error:
            remedy = "make room, or set TMPDIR to a larger disk"
            raise InputError(tempfile.gettempdir(), f"can't hold the table: {error.strerror}; {remedy}") from None
        self._size += size
        return lambda: self._read(start, size)

    def put_array(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """Store an array, and return a function that reads it back. The result must not be changed."""
        dtype, shape = array.dtype, array.shape
        if not dtype.hasobject:
            read = self.put(array.ravel())
            return lambda: np.frombuffer(read(), dtype).reshape(shape)
        try:
            read = self.put(marshal.dumps(array.tolist(), 2))  # later versions spend time looking for repeats
        except ValueError:  # dates, and other objects that aren't built in, stay in memory
            return lambda: array
        return lambda: np.fromiter(marshal.loads(read()), object, shape[0])

    def _read(self, start: int, size: int) -> bytes:
        self.file.seek(start)
        return self.file.read(size)


def _close(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # on a full disk, which `put` has reported
        file.close()
