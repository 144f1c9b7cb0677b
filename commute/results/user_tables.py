"""The small tables that planners bring, such as residents and traffic counts, with or without geometry."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import Floats
from commute.features import FeatureSource, Wanted, id_texts, name_of, read_features
from hierembed.io.errors import InputError
from hierembed.io.map_files import is_map_file
from hierembed.io.readers import read_table

_GAPS = " \N{NBSP}\N{NNBSP}'’"  # what may stand between thousands, besides a comma or a point
_THOUSANDS = rf"[1-9]\d{{0,2}}(?:[,{_GAPS}]\d{{3}})+(?:\.\d+)?"
_DECIMAL_COMMA = rf"[\d.{_GAPS}]+,\d+"


def read_user_table(
    source: FeatureSource, what: str, names: Mapping[str, Sequence[str]], needed: str, shapes: Wanted
) -> pd.DataFrame:
    """Return the columns found, as text except for `lon` and `lat`, and a map file's WGS84 `geometry`.

    Args:
        source: A table or map file, or a frame.
        what: Names a frame in messages.
        names: For each column wanted, the names that it may have, best first.
        needed: The one that must be there.
        shapes: Which layer of a map file to read.

    Raises:
        InputError: If the file cannot be read or lacks that column.
    """
    if not _has_geometry(source):
        # The reader refuses two columns for one role, but a table may well have both a `zone` and a `name`.
        strict = {role: names[role] for role in (needed, "lon", "lat") if role in names}
        ranked = {name: (name,) for role, spellings in names.items() if role not in strict for name in spellings}
        table, _ = read_table(source, strict | ranked, optional=[name for name in strict | ranked if name != needed])
        present = {role: [name for name in (role, *spellings) if name in table] for role, spellings in names.items()}
        table = pd.DataFrame({role: table[columns[0]] for role, columns in present.items() if columns})
        return table.replace({role: r"^(\d+)\.0$" for role in table if role not in strict}, r"\1", regex=True)
    features = read_features(source, what, shapes)
    spelled = {re.sub(r"[\s-]+", "_", str(column).strip().lower()): column for column in features}
    found = {role: [spelled[name] for name in spellings if name in spelled] for role, spellings in names.items()}
    if not found[needed]:
        listed = ", ".join(map(str, features.columns.drop(features.active_geometry_name))) or "none"
        raise InputError(f"{name_of(source, what)}: has no `{needed}` column; its columns are: {listed}")
    table = pd.DataFrame({role: id_texts(features[columns[0]]) for role, columns in found.items() if columns})
    return table.assign(geometry=features.geometry.to_numpy())


def as_amounts(text: "pd.Series[str]", name: str) -> Floats:
    """Turn a column of text into numbers from 0 up.

    `1,200` is twelve hundred, unless another value, such as `12,5`, shows that the column has decimal commas.

    Args:
        text: The column.
        name: Names its file in messages.

    Returns:
        The numbers, with NaN for a blank.

    Raises:
        InputError: If a value is anything else, or if its point may stand for thousands.
    """
    text = text.astype("string").replace("", None)
    decimal_commas = (text.str.fullmatch(_DECIMAL_COMMA) & ~text.str.fullmatch(_THOUSANDS)).any()
    plain = text.str.translate(str.maketrans(",.", ".,")) if decimal_commas else text
    plain = plain.mask(plain.str.fullmatch(_THOUSANDS, na=False), plain.str.replace(r"[^\d.]", "", regex=True))
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := text.notna().to_numpy() & ~(np.isfinite(numbers) & (numbers >= 0))).any():
        raise InputError(f"{name}: {text[bad].iloc[0]!r} is not a number from 0 up; correct it or leave it blank")
    dotted = text[text.str.contains(".", regex=False, na=False)]
    if (
        len(dotted)
        and not decimal_commas
        and np.nanmax(numbers) < 1000
        and dotted.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all()
    ):
        raise InputError(f"{name}: the point in {dotted.iloc[0]!r} may mark thousands; save the numbers without it")
    return np.asarray(numbers)


def _has_geometry(source: FeatureSource) -> bool:
    if isinstance(source, pd.DataFrame):
        return isinstance(source, gpd.GeoDataFrame)
    return is_map_file(path := Path(source).expanduser()) or path.suffix.lower() == ".geoparquet"
