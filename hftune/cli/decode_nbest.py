"""`hftune decode-nbest`"""

import click

from hftune.cli import options


@click.command("decode-nbest")
@click.argument("paths", metavar="[FORESTS]...", nargs=-1)
@options.weights_option
@click.option("-k", type=click.IntRange(1), default=100, metavar="N", help="Lines for each forest.  [default: 100]")
@click.option("--unique", is_flag=True, help="Print each text once, with its best derivation.")
@options.words_option
@click.option("--forests", is_flag=True, hidden=True, expose_value=False)  # out of habit from the other commands
def decode_nbest_command(paths: tuple[str, ...], weights: str, k: int, unique: bool, words: str | None) -> None:
    """Print the best derivations of FORESTS as an n-best list. Reads files, folders, a YAML config's forests, or stdin.

    \b
    Example:
      hftune decode-nbest -w tuned.weights -k 10 --unique forests/ > test.nbest
    """
    if not paths:
        options.require_piped_input("a file of forests")
    from hftune.api.decode import decode_blocks
    from hftune.api.inputs import Forests

    if len(paths) == 1 and paths[0].lower().endswith((".yaml", ".yml")):
        from hftune.config import make_config, read_settings

        config = make_config(read_settings(paths[0]))
        given = Forests(config.forests, words or config.words)
    else:
        given = Forests(paths or "-", words)
    options.print_text(decode_blocks(given, weights, k, unique))
