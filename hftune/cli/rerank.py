"""`hftune rerank`"""

import click

from hftune.cli import options


@click.command("rerank")
@click.argument("nbest", nargs=-1)
@click.option(
    "-w", "--weights", metavar="FILE", required=True, multiple=True, callback=options.only_one, help="The weights."
)
@click.option("-k", "--top", type=click.IntRange(1), metavar="K", help="Print each sentence's K best, as n-best lines.")
@click.option("--all", "everything", is_flag=True, help="Print the whole list, re-scored and re-sorted.")
@click.option("--join-subwords", is_flag=True, help="Undo `@@ ` and `▁` in the best texts.")
def rerank_command(
    nbest: tuple[str, ...], weights: str, top: int | None, everything: bool, join_subwords: bool
) -> None:
    """Print each sentence's best text. Reads the NBEST files, or stdin.

    \b
    Example:
      hftune rerank -w tuned.ini test.nbest.gz > test.out
    """
    if sum(map(bool, (top, everything, join_subwords))) > 1:
        raise click.UsageError("Give only one of --top, --all and --join-subwords.")
    if not nbest:
        options.require_piped_input("an n-best file")
    from hftune.api.rerank import rerank, rescore

    if top or everything:
        options.print_text(rescore(nbest or "-", weights, top=top), end="\n")
    else:
        options.print_text(rerank(nbest or "-", weights, join_subwords=join_subwords), end="\n")
