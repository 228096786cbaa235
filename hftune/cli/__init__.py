"""The `hftune` command. Each subcommand imports the library only when it runs, so that `--help` is quick."""

import gc
import logging
import os
import re
import sys

import click

from hftune.cli.decode_nbest import decode_nbest_command
from hftune.cli.eval import eval_command
from hftune.cli.mert_moses import mert_moses_command
from hftune.cli.rerank import rerank_command
from hftune.cli.tune import tune_command
from hftune.core.errors import InputError, log
from hftune.core.memory import share_heaps


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="hftune", prog_name="hftune")
def hftune() -> None:
    """Tune the weights of a linear model on n-best lists, forests or lattices.

    \b
    Example:
      hftune tune --nbest tune.nbest --ref tune.ref -o weights
      hftune rerank -w weights test.nbest | hftune eval --ref test.ref
    """


for command in (tune_command, rerank_command, eval_command, decode_nbest_command, mert_moses_command):
    hftune.add_command(command)
    for parameter in command.params:  # so that shells complete their names
        if isinstance(parameter, click.Argument) or (parameter.metavar or "").startswith(("FILE", "PATH", "DIR")):
            parameter.type = click.Path(readable=False)


def run(args: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    warnings = logging.StreamHandler(sys.stderr)
    warnings.setFormatter(_Formatter())
    log.setLevel(logging.INFO)
    first: dict[str, logging.LogRecord] = {}  # several metrics or systems may have the same fault
    warnings.addFilter(lambda record: first.setdefault(record.getMessage(), record) is record)
    log.addHandler(warnings)
    try:
        return int(hftune.main(args, "hftune", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "hftune"
        return _fail(f"{' '.join(error.format_message().split())} See `{command} --help`.", 2)
    except (InputError, OSError) as error:
        return _fail(str(error), 1)
    except click.Abort:
        return 130
    finally:
        log.removeHandler(warnings)
        log.setLevel(logging.NOTSET)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"hftune: {'warning: ' if record.levelno >= logging.WARNING else ''}{_one_line(record.getMessage())}"


def _one_line(message: str) -> str:
    """The names of a user's fields may hold line breaks. Only a decoder's log keeps its lines."""
    return re.sub(r"(?!\n  \| )[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda found: repr(found[0])[1:-1], message)


def _fail(message: str, status: int) -> int:
    click.echo(f"hftune: error: {_one_line(message)}", err=True)
    return status


def main(args: list[str] | None = None) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we call BLAS little, and its idle threads burn CPU time
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps what NumPy could use again
    share_heaps()
    # Importing numba makes many objects that live to the end; searching them for garbage is wasted time.
    gc.set_threshold(200_000)
    status = run(args)
    gc.freeze()
    sys.exit(status)


def mert_moses_main() -> None:
    """For pipelines that take the path of one program in place of mert-moses.pl."""
    main(["mert-moses", *sys.argv[1:]])
