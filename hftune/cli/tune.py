"""`hftune tune`"""

import time
from typing import TYPE_CHECKING

import click

from hftune.cli import options
from hftune.learners import ALGORITHMS

if TYPE_CHECKING:
    from hftune.api.tune import TuneResult


@click.command("tune", cls=options.FilesCommand)
@click.argument("config", required=False)
@click.option("--algo", type=click.Choice(ALGORITHMS, case_sensitive=False), help="The learner.  [default: batch-mira]")
@options.nbest_option
@options.forests_option
@options.words_option
@options.ref_option
@click.option(
    "--init",
    metavar="FILE",
    multiple=True,
    callback=options.only_one,
    help="Starting weights, whose format the result keeps.  [default: zeros]",
)
@options.metric_option
@options.tokenize_option
@options.lowercase_option
@click.option("--epochs", metavar="N", help="Passes over the data; mert has `--set mert.restarts=N` instead.")
@click.option("--seed", metavar="N", help="The random seed.  [default: 1]")
@click.option("--jobs", metavar="N", help="Threads for mert's restarts.  [default: all cores]")
@click.option("-o", "--output", metavar="FILE", help="Where to write the weights.  [default: stdout]")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Any config key, such as mira.eta=0.1.")
def tune_command(config: str | None, assignments: tuple[str, ...], **flags: object) -> None:
    """Tune weights on n-best lists or forests. Flags override the YAML file CONFIG.

    \b
    Example:
      hftune tune --algo mira --nbest run*.nbest.gz --ref tune.ref --init moses.ini -o tuned.ini
    """
    started = time.perf_counter()
    from hftune.api.tune import run
    from hftune.config import Setting, make_config, read_settings

    settings = list(read_settings(config)) if config else []
    settings += [Setting(key, value, f"--{key}") for key, value in flags.items() if value not in (None, ())]
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes KEY=VALUE, not {assignment!r}.")
        settings.append(Setting(key, value, "--set"))
    configured = make_config(settings)
    result = run(configured, config_file=config, progress=True)
    if not configured.output:
        options.print_text([result.text()])
    click.echo(_summary(result, time.perf_counter() - started), err=True)


def _summary(result: "TuneResult", seconds: float) -> str:
    searched = f"{result.n_edges:,} edges" if result.n_edges else f"{result.n_candidates:,} candidates"
    size = f"{result.n_sentences:,} sentences, {searched}, {result.n_features:,} features"
    return (
        f"{result.algo}: {size}, {seconds:.1f} s\n"
        f"{result.metric} on the tuning data ({result.signature})\n"
        f"  before  {result.before:6.2f}\n"
        f"  after   {result.after:6.2f}\n"
        f"  oracle  {result.oracle:6.2f}"
    )
