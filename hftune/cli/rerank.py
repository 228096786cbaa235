"""`hftune rerank`"""

import click

from hftune.cli import options


@click.command("rerank", cls=options.FilesCommand)
@click.argument("nbest", nargs=-1)
@options.weights_option
@options.forests_option
@options.words_option
@click.option("-k", "--top", type=click.IntRange(1), metavar="K", help="Print each sentence's K best, as n-best lines.")
@click.option("--all", "everything", is_flag=True, help="Print the whole list, re-scored and re-sorted.")
@click.option("--join-subwords", is_flag=True, help="Undo `@@ ` and `▁` in the best texts.")
def rerank_command(
    nbest: tuple[str, ...],
    weights: str,
    forests: tuple[str, ...],
    words: str | None,
    top: int | None,
    everything: bool,
    join_subwords: bool,
) -> None:
    """Print each sentence's best text. Reads the NBEST files, stdin or forests.

    \b
    Example:
      hftune rerank -w tuned.ini test.nbest.gz > test.out
    """
    if sum(map(bool, (top, everything, join_subwords))) > 1:
        raise click.UsageError("Give only one of --top, --all and --join-subwords.")
    if forests and nbest:
        raise click.UsageError(f"Give either --forests or lists such as {nbest[0]}, not both.")
    if forests and (top or everything):
        raise click.UsageError("For several candidates of each forest, use `hftune decode-nbest`.")
    if not nbest and not forests:
        options.require_piped_input("an n-best file")
    from hftune.api.inputs import Forests
    from hftune.api.rerank import rerank, rescore

    if top or everything:
        options.print_text(rescore(nbest or "-", weights, top=top), end="\n")
    else:
        candidates = Forests(forests, words) if forests else nbest or "-"
        options.print_text(rerank(candidates, weights, join_subwords=join_subwords), end="\n")
