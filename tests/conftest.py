import os
from pathlib import Path
from typing import NamedTuple

# Kernels are tested with bounds checks. They get their own cache, since a warm one would supply unchecked code.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, at the cost of the other worker
# Numba doesn't lock its cache's index, so each of pytest's workers has its own.
os.environ["NUMBA_CACHE_DIR"] = str(
    Path(__file__).parents[1] / ".pytest_cache" / "kernels" / os.environ.get("PYTEST_XDIST_WORKER", "gw0")
)

import pytest
from hypothesis import settings

import hftune.core.kernel
import hftune.core.progress
from hftune.cli import run

hftune.core.kernel.announce_compiling()  # before any test reads the log
hftune.core.progress._FIRST_PAUSE = 3600  # or a slow machine would add lines to it

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def fails_with(self, *parts):
        """Bad input gets one line, naming the parts, and no result."""
        assert self.status != 0
        assert self.out == ""
        assert len(self.err.splitlines()) == 1, self.err
        for part in parts:
            assert part in self.err
        return True


@pytest.fixture
def cli(capfd):
    """Runs a command line in this process, which keeps the kernels loaded.

    After a success, the lines that say what was read are in `cli.notes` instead of the outcome.
    """

    def call(line, *more):
        status = run([*line.split(), *map(str, more)])
        out, err = capfd.readouterr()
        lines = err.splitlines(keepends=True)
        notes = [one for one in lines if one.startswith("hftune: read ") and not status]
        call.notes = "".join(notes)
        return Outcome(status, out, "".join(one for one in lines if one not in notes))

    return call


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes named texts into an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write(**texts):
        for name, text in texts.items():
            Path(name).unlink(missing_ok=True)  # overwriting makes some file systems wait for the disk
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


@pytest.fixture
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not here")
    return folder
