"""A recipe's records: read, combined, cut to the study and pooled."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, require_choice
from geofish.core.feature import COORDINATE_FEATURES
from geofish.core.grid import describe_box
from geofish.core.period import Period
from geofish.core.steps import CYCLES
from geofish.records.aggregating import aggregate_records
from geofish.records.background import BACKGROUND, thin_records, with_background
from geofish.records.combining import combine_records
from geofish.records.confidential import VESSELS, as_confidential, with_vessels
from geofish.records.cpue import require_one_effort_unit
from geofish.records.ledger import describe_dropped, drop_rows, quietly
from geofish.records.placing import (
    describe_dates,
    is_dated,
    is_in_period,
    numbers_in,
    place_records,
    record_spans,
)
from geofish.records.preparing import interior_records, is_in_zone, with_presence
from geofish.records.reading import read_records
from geofish.spatial.regridding import MIN_INSIDE, empty_map
from geofish.study.recipe import Recipe

_CELL = ["lon", "lat", "cell_size"]


def fished_cells(records: pd.DataFrame) -> pd.DataFrame:
    """A cell with too little in the grid, or with only zeros, has been fished all the same."""
    partly = pd.DataFrame(records.attrs["fished_only"], columns=_CELL, dtype=float)
    visited = records[~records[BACKGROUND]] if BACKGROUND in records else records
    return pd.concat([visited[_CELL], partly], ignore_index=True)


def study_records(recipe: Recipe, zones: Any) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Also gives those of the independent period, if there is one."""
    wanted = recipe.prepare
    tables = [read_records(**section.keys(), overlap=wanted.overlap) for section in recipe.records]
    records = _in_study(_with_target(combine_records(tables, wanted.overlap), recipe), recipe)
    records = _without_codes(records, recipe)
    if "on_land" in records and not (wanted.keep_on_land or recipe.simulated):
        records = drop_rows(records, records["on_land"].eq(True), "on land")
    if zones is not None:
        is_inside = is_in_zone(records, zones.geometry.union_all())
        records = drop_rows(records, ~is_inside, "outside the zones")
    if records.empty:
        raise InputError(f"No record is left for the study: {describe_dropped(records)}.")
    is_public = recipe.simulated or all(table.attrs.get("publisher") for table in tables)
    if wanted.confidential or (wanted.confidential is None and not is_public):
        records = as_confidential(records)
    records = _with_presence_only(_interior(records, recipe), recipe, zones)
    if (period := recipe.independent_period()) is None:
        return _prepared(records, recipe, wanted.climatology), None
    records, independent = _apart(records, period)
    try:
        independent = _prepared(independent, recipe, as_climatology=False)
    except InputError as error:
        raise InputError(f"The independent period: {error}") from None
    return _prepared(records, recipe, wanted.climatology), independent


def _interior(records: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    places: Any = {place: place in recipe.prepare.exclude for place in ("edge", "coast")}
    if not any(places.values()):
        return records
    return interior_records(records, recipe.grid.value(), **places)


def _with_presence_only(records: pd.DataFrame, recipe: Recipe, zones: Any) -> pd.DataFrame:
    """Thinned, and with their background, as far as the recipe asks."""
    thin, background, grid = recipe.prepare.thin, recipe.prepare.background, recipe.grid.value()
    common: Any = {"step": recipe.period.step, "seed": recipe.seed}
    if thin:
        records = thin_records(records, **(thin.keys() or {"grid": grid}), **common)
    if not background:
        return records
    group = None
    if background.target_group:
        with quietly():
            tables = [
                read_records(**section.keys("species"), species=species)
                for section in recipe.records
                for species in background.target_group
            ]
        group = pd.concat(tables, ignore_index=True)
    keys = background.keys("target_group")
    both = with_background(records, grid, zones=zones, target_group=group, **keys, **common)
    return _interior(both, recipe)


def _apart(records: pd.DataFrame, period: Period) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A record astride the period's edge is in neither part."""
    starts, ends = record_spans(records)
    is_inside = is_in_period(records, period)
    touches = is_inside | ((starts < period.stop) & (ends > period.start))
    if not is_dated(records) or touches.all() or not is_inside.any():
        raise InputError(
            f"Expected records both in the independent period ({period}) and outside it, but those "
            f"of the study are from {describe_dates(records)}. Move it, or lengthen the `period`."
        )
    independent = records[is_inside]
    independent.attrs = records.attrs | {"dropped": {}}
    return drop_rows(records, touches, "kept apart, in the independent period"), independent


def _prepared(records: pd.DataFrame, recipe: Recipe, as_climatology: bool) -> pd.DataFrame:
    wanted, grid = recipe.prepare, recipe.grid.value()
    if as_climatology and is_dated(records) and recipe.target in ("catch", "effort", "presence"):
        raise InputError(
            f"In a climatology, {recipe.target} would grow with the number of years that a cell "
            "was fished. Use a target that is a mean, such as cpue, or `aggregate` year by year."
        )
    if wanted.aggregate or wanted.climatology:
        least: Any = {"min_effort": wanted.min_effort, "min_records": wanted.min_records}
        if wanted.climatology and not as_climatology:
            # That count is of many years.
            del least["min_records"]
        means = [recipe.target, *(own.column or name for name, own in recipe.measured.items())]
        means += filter(None, [records.attrs.get("abundance")])
        pool = partial(
            aggregate_records, records, grid, recipe.period.step, climatology=as_climatology
        )
        pooled, levels = pool(by=_levels(recipe), means=means, **least), _levels(recipe)
        if VESSELS in records:
            keys = [name for name in ("time", *CYCLES, "lon", "lat", *levels) if name in pooled]
            with quietly():
                pooled = with_vessels(pooled, pool(by=[*levels, VESSELS]), keys)
        records = pooled
    elif wanted.min_effort:
        require_choice("column", "effort", records.columns)
        reason = f"with less effort than {wanted.min_effort:,g}"
        records = drop_rows(records, records["effort"] < wanted.min_effort, reason)
    if wanted.drop_zeros:
        is_zero = numbers_in(records, recipe.target) == 0
        empty = records.loc[is_zero, _CELL].drop_duplicates().to_numpy().tolist()
        records = drop_rows(records, is_zero, f"in which {recipe.target} is 0")
        records.attrs["fished_only"] = [*records.attrs["fished_only"], *empty]
        records.attrs["without_zeros"] = True
    records.attrs["simulated"] = recipe.simulated
    return records


def _without_codes(records: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """A code for "not measured" must be gone before any mean is taken."""
    for name, section in recipe.measured.items():
        values = numbers_in(records, column := section.column or name)
        records = records.assign(
            **{column: np.where(values == section.missing_value, np.nan, values)}
        )
    if column := records.attrs.get("abundance"):
        records = records.assign(**{column: records[column].where(records["presence"].notna())})
    return records


def _levels(recipe: Recipe) -> list[str]:
    """Pooling keeps apart the records of different levels and groups."""
    names = [
        *recipe.categorical,
        recipe.by,
        recipe.validation.group,
        *(m.by for m in recipe.models.values()),
    ]
    return [
        name for name in dict.fromkeys(names) if name and name not in (*COORDINATE_FEATURES, "all")
    ]


def _with_target(records: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """Presence may follow from the catch."""
    target, presence = recipe.target, recipe.prepare.presence
    if "lon" not in records:
        raise InputError("The records are totals by region; a study needs their positions.")
    if recipe.prepare.background and target != "presence":
        raise InputError(f"A background is for `target: presence`, but the target is {target}.")
    has_amount = bool({"catch", "cpue"} & set(records))
    if presence or (target == "presence" and target not in records and has_amount):
        records = with_presence(records, **(presence.keys() if presence else {}))
    if target == "presence" and target not in records:
        if not recipe.prepare.background:
            raise InputError(
                "The records have no absences, catches or `presence`. If each is a sighting, set "
                "`prepare: {background: true}`; else name the column with `columns`."
            )
        records = records.assign(presence=1.0)
    if target == "cpue" and target not in records:
        raise InputError(
            "The target is cpue, but the records have no catch and effort to compute it from "
            f"(found: {', '.join(records)}). Name them with `columns`, such as "
            "{catch: weight, effort: hours}, or set another `target`."
        )
    if target == "cpue" or recipe.prepare.min_effort:
        require_one_effort_unit(records)
    require_choice("target", target, records.columns)
    return records


def _in_study(records: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    grid, period = recipe.grid.value(), recipe.period.value()
    if "time" not in records and not recipe.prepare.climatology:
        raise InputError(
            "The records have no year. If they are means for each month or quarter, set "
            "`prepare: {climatology: true}`."
        )
    lon, lat, dates = records["lon"], records["lat"], describe_dates(records)
    extent = describe_box(lon.min(), lon.max(), lat.min(), lat.max())
    if is_dated(records):
        records = drop_rows(records, ~is_in_period(records, period), "outside the period")
    if len(records):
        places = place_records(records, empty_map(grid))
        is_outside = places.inside < MIN_INSIDE
        cells = records.loc[is_outside & (places.inside > 0), _CELL].drop_duplicates()
        records = drop_rows(records, is_outside, "outside the grid")
        records.attrs["fished_only"] = cells.to_numpy().tolist()
    if records.empty:
        raise InputError(
            f"No record lies in the study ({grid}; {period}). The records span {extent}, from "
            f"{dates}. Change the grid or the period."
        )
    return records
