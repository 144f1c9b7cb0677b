"""`hierembed train`."""

from pathlib import Path

import click


@click.command()
@click.argument("overrides", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--multirun", "-m", is_flag=True, help="Sweep over lists and ranges: method=hier,nonhier seed=0..9.")
@click.option(
    "--search", type=int, metavar="TRIALS", show_default="none", help="Search levels, widths and learning rate."
)
@click.option(
    "--search-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    show_default="conf/wandb_sweep.yaml",
    help="The W&B sweep file whose space --search draws from.",
)
@click.option(
    "--config-dir",
    "-cd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    show_default="none",
    help="A folder with your own method/, city/, experiment/ or launcher/ YAML files.",
)
@click.option("--cfg", "-c", type=click.Choice(["job", "hydra", "all"]), help="Print the settings, and do not train.")
@click.option("--resolve", is_flag=True, help="With --cfg, fill in interpolations.")
def train(
    overrides: tuple[str, ...],
    multirun: bool,
    search: int | None,
    search_file: Path | None,
    config_dir: Path | None,
    cfg: str | None,
    resolve: bool,
) -> None:
    """Learn place embeddings. Settings are Hydra overrides; --cfg job prints them all.

    \b
    method=NAME           hierplus (default), or the paper's hier, hier1km, hier10km, nonhier
    city=NAME             custom; or fukuoka (default), kyoto, okayama, simulated until given visits
    city.visits=FILE      visits or raw GPS: a file, folder or glob
    city.timezone=ZONE    local zone, such as Asia/Tokyo; needed for UTC, offset and epoch times
    city.labels=FILE      land-use labels to score the embeddings on; default none
    split=time|sequence   80/10/10 within each person (default), or by whole people
    seed=N                default 0
    experiment=paper      the paper's protocol, with its land-use study
    trainer.NAME=VALUE    any Lightning Trainer argument; max_epochs is 40 by default
    launcher=NAME         joblib, slurm or slurm_cpu; by default runs take turns in this process
    hydra.run.dir=RUN     the run's folder; under outputs/ by default
    hydra.sweep.dir=DIR   the sweep's folder; under multirun/ by default

    Repeating a command in its folder skips the runs that finished and resumes the others.
    """
    from hierembed.models.method import CONF
    from hierembed.training.command import entry
    from hierembed.training.naming import key_of

    trials = []
    if search is not None:
        from hierembed.training.command.search import draw_trials

        trials = draw_trials(search_file or CONF / "wandb_sweep.yaml", search, set(map(key_of, overrides)))
    request = entry.Request(overrides, multirun, config_dir, trials)
    if cfg:
        entry.show_config(request, cfg, resolve)
    else:
        entry.train(request)


COMMANDS = [train]
