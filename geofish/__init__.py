"""From ocean data and catch records to validated habitat maps and scenarios."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name loads its module when first used, which keeps `import geofish` instant.
_PUBLIC = {
    "core.errors": (
        "DiskFullError",
        "GeofishError",
        "InputError",
        "RecipeError",
        "StoreError",
        "UnitsError",
        "ServiceError",
        "CredentialsError",
        "ClusterError",
        "MissingExtraError",
    ),
    "core.feature": ("Feature",),
    "core.grid": ("Grid",),
    "core.period": ("Period",),
    "spatial.regridding": ("regrid", "valid_fraction"),
    "spatial.zones.reading": ("read_zones", "write_zones"),
    "spatial.zones.coastal": ("coastal_zones",),
    "spatial.zones.statistics": ("zonal_mean", "zonal_stats"),
    "spatial.zones.clipping": ("clip",),
    "sources.fields": ("open_field",),
    "sources.profiles": ("read_profiles",),
    "sources.catalog": ("load_catalog",),
    "cube.building": ("build_cube", "fetch"),
    "cube.cubes": ("open_cube", "write_cube"),
    "cube.temporal": ("climatology", "resample"),
    "cube.vertical": ("at_bottom", "at_depth"),
    "cube.gridding": ("grid_profiles",),
    "cube.derived.water_column": (
        "heat_content",
        "isotherm_depth",
        "isothermal_layer_depth",
        "layer_mean",
        "layer_minimum",
        "mixed_layer_depth",
        "oxycline_depth",
        "oxygen_minimum",
        "oxygen_minimum_depth",
    ),
    "cube.derived.pointwise": ("kinetic_energy", "log", "log10", "speed"),
    "cube.derived.fronts": ("front_strength",),
    "cube.derived.departures": ("anomaly", "eddy_kinetic_energy"),
    "cube.derived.history": ("lag", "rolling_mean"),
    "cube.derived.gaps": ("fill_gaps",),
    "cube.derived.boxes": ("box_mean",),
    "cube.derived.geography": (
        "distance_to_coast",
        "distance_to_shelf_break",
        "sea_floor_depth",
    ),
    "records.cpue": ("pooled_cpue",),
    "records.combining": ("combine_records",),
    "records.aggregating": ("aggregate_records", "heat_map"),
    "records.preparing": ("interior_records", "with_presence"),
    "records.background": ("thin_records", "with_background"),
    "records.exporting": ("write_grid", "write_table"),
    "records.matching": ("match",),
    "records.sampling": ("sample_cells",),
    "records.reading": ("read_landings", "read_records"),
    "model.comparison": ("compare",),
    "model.agreement": ("agreement",),
    "model.files": ("load_model",),
    "model.fitted": ("Model",),
    "model.fitting": ("fit",),
    "maps.export": ("write_maps",),
    "maps.habitat": ("describe_water_types", "suitability", "water_types"),
    "maps.periods": ("composites", "period_means"),
    "maps.prediction": ("predict",),
    "maps.projection": ("project",),
    "maps.ensembles": ("ensemble_change",),
    "maps.indicators": ("indicators",),
    "maps.novelty": ("novelty",),
    "maps.outlook": ("outlook",),
    "maps.uncertainty": ("prediction_intervals", "uncertainty"),
    "model.resampling": ("bootstrap",),
    "scenarios.perturbing": ("perturb",),
    "scenarios.forecasts": ("adjust_bias",),
    "attribution.explaining": ("explain",),
    "attribution.summaries": ("dominant_driver", "importance", "to_shap"),
    "attribution.geography": ("coefficients", "geoshapley", "morans_i"),
    "attribution.effects": ("effect_curve", "recovered_coefficients"),
    "attribution.response": ("response_curve",),
    "abundance.standardising": ("standardise", "AbundanceIndex"),
    "forecast.forecasting": ("forecast_panels",),
    "forecast.files": ("load_forecaster",),
    "forecast.forecaster": ("Forecaster",),
    "records.panels": ("make_panels", "match_zones"),
    "study.runner": ("run",),
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'geofish' has no attribute '{name}'")
    return getattr(import_module(f"geofish.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
