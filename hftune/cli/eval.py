"""`hftune eval`"""

import dataclasses
import json
from typing import Any

import click

from hftune.cli import options


@click.command("eval", cls=options.FilesCommand)
@click.argument("hyp", nargs=-1)
@options.ref_option
@options.nbest_option
@click.option("-w", "--weights", metavar="FILE", help="Score these weights' choices.  [default: the first candidates]")
@click.option("--oracle", is_flag=True, help="Score the best choice that the lists allow.")
@options.metric_option
@options.tokenize_option
@options.lowercase_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON: an object, or a list of them for several scores.")
def eval_command(
    hyp: tuple[str, ...],
    ref: tuple[str, ...],
    nbest: tuple[str, ...],
    weights: str | None,
    oracle: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score the HYP files, stdin or n-best lists against references.

    \b
    Examples:
      hftune eval --ref test.ref test.out
      hftune eval --ref test.ref --nbest test.nbest.gz -w tuned.ini --oracle
    """
    if not ref:
        raise click.UsageError("Name the references with --ref.")
    if nbest and hyp:
        raise click.UsageError(f"Give either --nbest or outputs such as {hyp[0]}, not both.")
    if (weights or oracle) and not nbest:
        raise click.UsageError("--weights and --oracle need --nbest.")
    if not nbest and not hyp:
        options.require_piped_input("an output to score")
    from hftune.api.evaluate import evaluate, evaluate_nbest

    settings = {key: value for key, value in flags.items() if value is not None}
    if nbest:
        scores = evaluate_nbest(nbest, weights, ref=ref, oracle=oracle, **settings)
    else:
        scores = evaluate(*hyp or ["-"], ref=ref, **settings)
    if as_json:
        objects = [dataclasses.asdict(score) for score in scores]
        lines = [json.dumps(objects if len(objects) > 1 else objects[0], indent=1, ensure_ascii=False)]
    else:
        lines = [f"{score.system}: {score}" if len(scores) > 1 or oracle else str(score) for score in scores]
    options.print_text(lines, end="\n")
