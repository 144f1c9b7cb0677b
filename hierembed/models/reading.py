"""New input is read as a model's training visits were, unless the caller says otherwise."""

from dataclasses import replace

from hierembed.io.options import ReadOptions
from hierembed.io.schemas import VISITS
from hierembed.io.sources import Input, Source
from hierembed.models.trained import Model


def options_for_visits(model: Model, options: ReadOptions | None) -> ReadOptions:
    """Fill in the reading options that were left out with those of training.

    Args:
        model: The trained model.
        options: What the caller gave, if anything.

    Returns:
        The options for reading visits or histories.
    """
    options = options or ReadOptions()
    remembered = {name: value for name, value in model.reading.items() if name != "kind" and value}
    remembered = {} if options.layout == "humob" else remembered  # its grid has no zone and no datum
    filled = {name: getattr(options, name) or value for name, value in remembered.items()}
    return replace(options, **filled, keep=(*options.keep, *model.vocabulary.scheme.columns))


def options_for_times(model: Model, options: ReadOptions | None) -> ReadOptions:
    """Do as `options_for_visits` does, for a table of times, which has no positions.

    Args:
        model: The trained model.
        options: What the caller gave for the histories, if anything.

    Returns:
        The options for reading the times.
    """
    options = options_for_visits(model, options)
    columns = {role: name for role, name in options.columns.items() if role in ("user_id", "timestamp")}
    return replace(options, columns=columns, keep=())


def kind_of_rows(model: Model, source: Source, options: ReadOptions, kind: str | None) -> str:
    """Decide whether to read some rows as visits or as raw GPS.

    Args:
        model: The trained model.
        source: The rows.
        options: How they are read.
        kind: What the caller gave, if anything.

    Returns:
        The given kind, or else that of training. Rows with end times are stays that were already detected.
    """
    trained_on: str = model.reading["kind"]
    if kind is None and trained_on == "gps" and "finished_at" in Input.resolve(source).roles(VISITS, options):
        return "visits"
    return kind or trained_on
