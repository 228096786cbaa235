"""Weights files. The format is recognised from the content, and kept when they are written back."""

import re
from pathlib import Path

from hftune.errors import InputError
from hftune.formats.files import FilePath, display, read_text
from hftune.formats.weights import kernel_file
from hftune.formats.weights.base import NUMBER, Weights
from hftune.formats.weights.mapping import JsonWeights, YamlWeights, read_json, read_yaml
from hftune.formats.weights.moses_ini import MosesIni
from hftune.formats.weights.text import TextWeights
from hftune.formats.weights.unnamed import UnnamedWeights
from hftune.spaces.features import Notation
from hftune.spaces.kernel_model import KernelModel


def read_weights(path: FilePath) -> Weights:
    return linear(read_model(path), display(path))


def linear(model: Weights | KernelModel, source: str) -> Weights:
    if isinstance(model, KernelModel):
        cause = "a kernel model has no weight for each feature, which a decoder, a forest's search or a start needs"
        raise InputError(source, f"{cause}; rerank lists with it, or tune with ranksvm.kernel=linear")
    return model


def read_model(path: FilePath) -> Weights | KernelModel:
    source, text = display(path), read_text(path)
    if kernel_file.MARK.match(text):
        return kernel_file.read_kernel_model(source, text)
    weights = _recognise(source, text)
    if not weights.entries:
        raise InputError(source, "there are no weights; write lines such as `LM= 0.5`")
    return weights


def _recognise(source: str, text: str) -> Weights:
    first = next((line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")), "")
    if first.startswith("{"):
        return read_json(source, text)
    if re.match(r"\[\s*[A-Za-z][\w-]*\s*\]", first):
        return MosesIni(source, text)
    if re.match(r"""---|["']|[^\s=]+\s*:(\s|$)""", first):
        return read_yaml(source, text)
    if all(re.fullmatch(NUMBER, token[0]) for token in re.finditer(r"\S+", text)):
        return UnnamedWeights(source, text)
    is_joshua = re.search(r"(?m)^[ \t]*(feature[-_]function|tm)[ \t]*=[ \t]*[A-Za-z]{4}", text)
    return TextWeights(source, text, "joshua" if is_joshua else "any")


def no_weights(notation: Notation, path: Path | None = None) -> Weights:
    """An empty file of the format that the name of `path` asks for, or else of the lists' own."""
    source = str(path or "<stdout>")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]} if path else set()
    if ".json" in suffixes:
        return JsonWeights(source, [])
    if suffixes & {".yaml", ".yml"}:
        return YamlWeights(source, [])
    if notation == "unnamed":
        return UnnamedWeights(source, "")
    return TextWeights(source, "", separator="= " if notation == "moses" else " ")
