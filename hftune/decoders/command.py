"""The shell command that starts a decoder, and its placeholders."""

import difflib
import re
import shlex
from collections.abc import Mapping

from hftune.decoders.settings import Decoder
from hftune.errors import InputError

PLACEHOLDERS = ("weights", "input", "output", "k")

_PIECE = re.compile(r"""['"]|\\.|(?<!\$)\{\s*(\w+)\s*\}""", re.DOTALL)


def user_command(decoder: Decoder) -> str:
    command = decoder.command or decoder.preset or ""
    return command.strip() if isinstance(command, str) else shlex.join(command)


def placeholders(command: str) -> set[str]:
    """Other words in braces are left to the shell, or to awk, unless they look like a slip."""
    names = {match[1].lower() for match in _PIECE.finditer(command) if match[1]}
    for name in sorted(names.difference(PLACEHOLDERS)):
        for meant in difflib.get_close_matches(name, PLACEHOLDERS, n=1, cutoff=0.8):
            raise InputError("decoder.command", f"{{{name}}} is no placeholder; did you mean {{{meant}}}?")
    return names.intersection(PLACEHOLDERS)


def fill(command: str, values: Mapping[str, object]) -> str:
    """Each value stays one argument, whatever it holds and whether or not its placeholder stands in quotes."""
    pieces, position, quote = [], 0, ""
    while match := _PIECE.search(command, position):
        end, text = match.end(), match[0]
        if text in ("'", '"'):
            quote = "" if quote == text else quote or text
        elif text[0] == "\\" and quote == "'":  # there it escapes nothing
            end, text = match.start() + 1, "\\"
        elif match[1] and match[1].lower() in values:
            value = str(values[match[1].lower()])
            text = value if shlex.quote(value) == value else quote + shlex.quote(value) + quote
        pieces += [command[position : match.start()], text]
        position = end
    return "".join(pieces) + command[position:]
