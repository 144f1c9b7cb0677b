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
    help="A folder with your own YAML files, such as encoder/mine.yaml, and the modules that they name.",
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
    city.features=[NAME]  columns or map files that describe places; default none
    places=NAME           mesh (default), h3, venue (reads place_id) or zones (with places.file=FILE)
    encoder=NAME          lstm (default), gru or transformer
    optimizer=NAME        adam (default) or adamw
    scheduler=NAME        exponential (default), cosine or none
    split=NAME            80/10/10 by time within each person (default), by sequence (whole people) or by date
    seed=N                default 0
    experiment=NAME       paper, untrained (the control), next_venue or forecast
    init_from=RUN         start from the weights of an earlier run
    force=true            train again even if the folder holds this very run
    trainer.NAME=VALUE    any Lightning Trainer argument; max_epochs is 40 by default
    launcher=NAME         joblib, slurm or slurm_cpu; by default runs take turns in this process
    sweeper=optuna        search the settings with Optuna
    hydra.run.dir=RUN     the run's folder; under outputs/ by default
    hydra.sweep.dir=DIR   the sweep's folder; under multirun/ by default

    Repeating a command in its folder skips the runs that finished and resumes the others.
    """
    from hierembed.config.compose import CONF
    from hierembed.training.command import entry

    if search is not None:
        from hierembed.training.command.search import trial_overrides

        overrides = (*overrides, *trial_overrides(search_file or CONF / "wandb_sweep.yaml", search, overrides))
    request = entry.Request(overrides, multirun, config_dir)
    if cfg:
        entry.show_config(request, cfg, resolve)
    else:
        entry.train(request)


COMMANDS = [train]
