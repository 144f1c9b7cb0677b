"""New input is read as a model's training visits were, unless the caller says otherwise."""

from dataclasses import replace

from hierembed.io.options import ReadOptions
from hierembed.io.schemas import VISITS
from hierembed.io.sources import Input, Source
from hierembed.models.trained import Model


def options_for_visits(model: Model, options: ReadOptions | None) -> ReadOptions:
    """The given options, and for those left out, the ones that training used."""
    options = options or ReadOptions()
    remembered = {name: value for name, value in model.reading.items() if name != "kind" and value}
    remembered = {} if options.layout == "humob" else remembered  # its grid has no zone and no datum
    filled = {name: getattr(options, name) or value for name, value in remembered.items()}
    return replace(options, **filled, keep=(*options.keep, *model.vocabulary.scheme.columns))


def options_for_times(model: Model, options: ReadOptions | None) -> ReadOptions:
    """The same for a table of times, which is a file of its own with no positions."""
    options = options_for_visits(model, options)
    columns = {role: name for role, name in options.columns.items() if role in ("user_id", "timestamp")}
    return replace(options, columns=columns, keep=())


def kind_of_rows(model: Model, source: Source, options: ReadOptions, kind: str | None) -> str:
    """The given kind of rows, or else that of training. Rows with end times are stays, already detected."""
    trained_on: str = model.reading["kind"]
    if kind is None and trained_on == "gps" and "finished_at" in Input.resolve(source).roles(VISITS, options):
        return "visits"
    return kind or trained_on
