"""What the subcommands share."""

import os
import re
import sys
from collections.abc import Iterable

import click

from hftune.metrics import METRICS, TOKENIZERS

nbest_option = click.option(
    "--nbest", metavar="FILE...", multiple=True, help="N-best lists for the same sentences, merged into one pool."
)
ref_option = click.option("--ref", metavar="FILE...", multiple=True, help="References, a line per sentence.")
metric_option = click.option(
    "--metric", type=click.Choice(METRICS, case_sensitive=False), help="The metric.  [default: bleu]"
)
tokenize_option = click.option(
    "--tokenize", type=click.Choice(TOKENIZERS, case_sensitive=False), help="sacrebleu's tokeniser.  [default: 13a]"
)
lowercase_option = click.option("--lowercase", is_flag=True, default=None, help="Ignore letter case when scoring.")


class FilesCommand(click.Command):
    """Lets `--nbest` and `--ref` take all the files that the shell makes of `run*.gz`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Outputs to score may follow the references, so there only ref.0, ref.1, ... belong together.
        has_outputs = self.name == "eval" and not any(arg.partition("=")[0] == "--nbest" for arg in args)
        spread: list[str] = []
        option = first = None
        for arg in args:
            if arg.startswith("-") and arg != "-":
                name, equals, value = arg.partition("=")
                option, first = name if name in ("--nbest", "--ref") else None, value if equals else None
            elif first is None:
                first = arg
            elif option and (_numbered_alike(first, arg) if has_outputs else not arg.endswith((".yaml", ".yml"))):
                spread.append(option)
            else:
                option = None
            spread.append(arg)
        return super().parse_args(ctx, spread)


def _numbered_alike(a: str, b: str) -> bool:
    folders, names = zip(os.path.split(a), os.path.split(b), strict=True)
    return a != b and len(set(folders)) == 1 and len({re.sub(r"\.?\d+", "", name) for name in names}) == 1


def require_piped_input(what: str) -> None:
    if sys.stdin.isatty():
        raise click.UsageError(f"Name {what}, or pipe one in.")


def print_text(pieces: Iterable[str], end: str = "") -> None:
    """Results are UTF-8 whatever the locale, like the files that they came from."""
    try:
        sys.stdout.buffer.writelines((piece + end).encode(errors="surrogateescape") for piece in pieces)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail aloud
        if not isinstance(error, BrokenPipeError):  # `| head` has seen enough
            raise
