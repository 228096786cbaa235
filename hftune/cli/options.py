"""What the subcommands share."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

import click

from hftune.errors import InputError
from hftune.metrics import METRICS, TOKENIZERS

if TYPE_CHECKING:
    from hftune.config import Config

F = TypeVar("F", bound=Callable[..., None])

_SEVERAL_FILES = ("--nbest", "--forests", "--ref", "--features", "--scores")

nbest_option = click.option(
    "--nbest", metavar="FILE...", multiple=True, help="N-best lists for the same sentences, merged into one pool."
)
forests_option = click.option(
    "--forests", metavar="PATH...", multiple=True, help="Forests or lattices: files, folders or globs."
)
words_option = click.option("--words", metavar="FILE", help="Kaldi's symbol table.  [default: words.txt beside them]")
ref_option = click.option(
    "--ref", metavar="FILE...", multiple=True, help="References: a line per sentence, perhaps after its id."
)
METRIC_HELP = (
    f"{', '.join(METRICS)}, a plug-in's name, max=NAME or min=NAME for a score in the lists, "
    "or a mixture such as bleu:0.7,chrf:0.3.  [default: bleu]"
)
tokenize_option = click.option(
    "--tokenize", type=click.Choice(TOKENIZERS, case_sensitive=False), help="BLEU's tokeniser.  [default: 13a]"
)
lowercase_option = click.option("--lowercase", is_flag=True, default=None, help="Ignore letter case when scoring.")
set_option = click.option(
    "--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Any config key, such as mira.eta=0.1."
)


def _by_name(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, _, value in (one.partition("=") for one in values):
        if not name or not value:
            raise click.BadParameter(f"write {option.metavar}.")
        found.setdefault(name, []).append(value)
    return found


def _roles(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str | list[str]]:
    roles = {role.lower(): names for role, names in _by_name(ctx, option, values).items()}
    return {role: ",".join(names).split(",") if role == "features" else names[-1] for role, names in roles.items()}


def list_options(command: F) -> F:
    """They are the keywords of `Lists`."""
    field_help = "Which column or JSON member is the id, text or ref, or (with commas) the features."
    for option in (
        click.option("--column", metavar="NAME=FILE", multiple=True, callback=_by_name, help="A score per candidate."),
        click.option("--field", metavar="ROLE=NAME", multiple=True, callback=_roles, help=field_help),
        click.option("--per-sentence", type=int, metavar="K", help="The lists are plain text, K lines a sentence."),
    ):
        command = option(command)
    return command


def configure(file: str | None, flags: Mapping[str, object], assignments: Iterable[str]) -> "Config":
    """The file's settings, overridden by those of the flags, which are named by their keys, and of --set."""
    from hftune.settings import Setting, keyword_settings, make_config, read_settings

    settings = list(read_settings(file)) if file else []
    given = ((key, value) for key, value in flags.items() if value not in (None, ()))
    for key, value in given:
        settings += keyword_settings({key: value}, f"--{key.rpartition('.')[2].replace('_', '-')}")
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes KEY=VALUE, not {assignment!r}.")
        settings.append(Setting(key, value, "--set"))
    return make_config(settings)


def only_one(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """For weights, which click would otherwise take from the last of several files without a word."""
    if len(values) > 1:
        raise click.BadParameter("give one file; `cat` joins dense and sparse weights into one.")
    return values[0] if values else None


def one_metric(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter(f"tuning has one metric; to mix these, write {','.join(values)}.")
    return values[0] if values else None


weights_option = click.option(
    "-w", "--weights", metavar="FILE", required=True, multiple=True, callback=only_one, help="The weights."
)


class FilesCommand(click.Command):
    """Lets `--nbest` and its like take all the files that the shell makes of `run*.gz`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = first = None
        for arg in args:
            if arg.startswith("-") and arg != "-":
                name, equals, value = arg.partition("=")
                option, first = name if name in _SEVERAL_FILES else None, value if equals else None
            elif first is None:
                first = arg
            elif option and self.continues(first, arg, args):
                spread.append(option)
            else:
                option = None
            spread.append(arg)
        return super().parse_args(ctx, spread)

    def continues(self, first: str, file: str, args: list[str]) -> bool:
        """Whether `file` belongs to the option whose value is `first`, and is not the command's own argument."""
        return not file.endswith((".yaml", ".yml"))


def require_piped_input(what: str) -> None:
    if sys.stdin.isatty():
        raise click.UsageError(f"Name {what}, or pipe one in.")


def print_text(pieces: Iterable[str], end: str = "") -> None:
    """Results are UTF-8 whatever the locale, like the files that they came from."""
    try:
        # With a buffer of its own, as PYTHONUNBUFFERED would cost a system call for each line.
        with open(sys.stdout.fileno(), "wb", 1 << 16, closefd=False) as out:
            out.writelines((piece + end).encode(errors="surrogateescape") for piece in pieces)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # `| head` has seen enough
            raise InputError("<stdout>", f"can't write: {error.strerror}; make room or write elsewhere") from None
