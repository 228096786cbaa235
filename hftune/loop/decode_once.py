"""One pass of a config's decoder."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from hftune.core.errors import without_warnings
from hftune.core.progress import heartbeat
from hftune.dataset.forest_source import nbest_text
from hftune.formats.files import read_chunks
from hftune.formats.forests.reader import ForestReader
from hftune.formats.weights.base import Weights
from hftune.loop.completion import complete
from hftune.loop.decoders import presets
from hftune.loop.decoders.input import DecoderInput, Shard
from hftune.loop.decoders.output import NBEST, OutputSettings, keep, read_kept
from hftune.loop.decoders.process import DecoderError
from hftune.loop.runner import Decoding, Runner, output_of, read_input
from hftune.spaces.lists.nbest import join_all


def decode_once(settings: Decoding, weights: Weights, unique: bool) -> Iterator[str]:
    """Its lists, many whole lines at a time; of forests, their k best. Nothing comes before all has succeeded."""
    decoder = settings.decoder
    presets.check(decoder, weights)
    source = read_input(decoder, decoder.input, "decoder.input")
    source.match(None, settings.output.reading)
    with _scratch_folder() as folder:
        with contextlib.closing(Runner(settings, weights, folder)) as runner, heartbeat(True, "decoding"):
            runner.decode(weights, {}, source, folder / "decoder")
        output = output_of(folder / "decoder")
        if decoder.forests:
            yield from nbest_text(ForestReader([output]), weights, decoder.k, unique)
        else:
            with without_warnings():  # the first reading gave them
                output = _with_input_ids(output, source, settings.output)
                lines = read_kept(output, settings.output, join_all)
                complete(output, lines, weights, settings.output, is_pooled=False)
            blocks = (chunk.data.decode() for chunk in read_chunks(output))
            yield from _distinct(blocks, output.name.endswith(NBEST)) if unique else blocks


def _with_input_ids(output: Path, source: DecoderInput, settings: OutputSettings) -> Path:
    """The lists with the input's ids in place of line numbers, if it clearly has some."""
    if not source.clear_ids or any("|||" in key for key in source.clear_ids):
        return output
    lists, stem = read_kept(output, settings), output.with_name("keyed")
    if (lines := source.line_numbers(lists.ids, Shard(0, source.items))) is None:
        return output
    keep(output, lists, [source.clear_ids[line] for line in lines], stem)
    return output_of(stem)


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A temporary folder, which is kept if the decoder fails, since the message names its log."""
    folder, is_needed = Path(tempfile.mkdtemp(prefix="hftune-")), False
    try:
        yield folder
    except DecoderError:
        is_needed = True
        raise
    finally:
        if not is_needed:
            shutil.rmtree(folder)


def _distinct(blocks: Iterable[str], is_nbest: bool) -> Iterator[str]:
    """The first line for each id and text."""
    seen: set[tuple[str, ...]] = set()
    for line in (line for block in blocks for line in block.split("\n")[:-1]):
        if (key := tuple(line.split("|||", 2) if is_nbest else json.loads(line).values())[:2]) not in seen:
            seen.add(key)
            yield line + "\n"
