"""Build the W&B workspace that compares methods city by city: `python scripts/wandb_dashboard.py ENTITY`."""

import click
import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

BASELINES = ("habit", "counting", "markov", "popularity")
SEARCHED = ("levels", "width", "learning_rate")


def dashboard(entity: str, project: str) -> workspaces.Workspace:
    """Runs are grouped by data, city and method, so every panel shows a mean over seeds."""
    groups = [workspaces.Config(name) for name in ("simulated", "city", "method")]
    sections = {"Next place": _next_place(), "Training": _training(), "Land use": _land_use(), "Search": _search()}
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="Methods by city",
        sections=[workspaces.Section(name=name, panels=each, is_open=True) for name, each in sections.items()],
        runset_settings=workspaces.RunsetSettings(groupby=groups),
    )


def _bars(title: str, *metrics: str) -> panels.BarPlot:
    return panels.BarPlot(title=title, metrics=list(metrics), groupby_aggfunc="mean", groupby_rangefunc="stddev")


def _next_place() -> list[panels.BarPlot]:
    scores = {"acc_at_1": "Accuracy at 1", "acc_at_5": "Accuracy at 5", "mrr": "Mean reciprocal rank"}
    return [
        _bars("Test loss", "test_loss"),
        *(_bars(title, score, *(f"baselines/{name}/{score}" for name in BASELINES)) for score, title in scores.items()),
    ]


def _training() -> list[panels.LinePlot | panels.BarPlot]:
    curves = {"val_loss": "Validation loss", "train_loss": "Training loss", "val_acc_at_1": "Validation accuracy"}
    by_step = {"train_loss_step": "Loss by step", "learning_rate": "Learning rate", "gpu_utilization": "GPU load, %"}
    return [
        *(
            panels.LinePlot(title=title, x="epoch", y=[loss], groupby_rangefunc="stddev")
            for loss, title in curves.items()
        ),
        *(panels.LinePlot(title=title, x="trainer/global_step", y=[name]) for name, title in by_step.items()),
        _bars("Training targets a second", "train_targets_per_s"),
    ]


def _land_use() -> list[panels.BarPlot | panels.MediaBrowser]:
    return [
        _bars("Macro F1 in held-out blocks", "land_use/blocked/embedding/macro_f1"),
        _bars("Accuracy on the paper's random split", "land_use/random/embedding/accuracy"),
        panels.MediaBrowser(title="Confusion in held-out blocks", media_keys=["land_use/confusion"]),
    ]


def _search() -> list[panels.ParallelCoordinatesPlot | panels.ParameterImportancePlot]:
    column = panels.ParallelCoordinatesPlotColumn
    axes = [column(metric=panels.Config(name), log=name == "learning_rate") for name in SEARCHED]
    return [
        panels.ParallelCoordinatesPlot(columns=[*axes, column(metric=panels.SummaryMetric("val_loss"))]),
        panels.ParameterImportancePlot(with_respect_to="val_loss"),
    ]


@click.command()
@click.argument("entity")
@click.option("--project", default="hierembed", show_default=True, help="The project that holds the runs.")
def main(entity: str, project: str) -> None:
    """Save the comparison dashboard as a view of a project. ENTITY is your W&B user or team."""
    if not wandb.login(prompt=False, verify=False):
        raise click.ClickException("this needs W&B's service; run `wandb login`, and unset WANDB_MODE")
    click.echo(dashboard(entity, project).save().url)


if __name__ == "__main__":
    main()
