"""The quantities that geofish knows, each with one canonical unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Quantity:
    """A physical quantity and the ways in which producers write it."""

    name: str
    label: str
    unit: str
    # Far wider than the ocean's own range: beyond it lies a wrong unit or an undeclared fill value.
    plausible: tuple[float, float]
    colours: str
    aliases: tuple[str, ...] = ()
    standard_names: tuple[str, ...] = ()
    # Other units in common use, which the values must rule out if a file states none.
    rival_units: tuple[str, ...] = ()
    # Factors to the canonical unit that dimensions alone do not give.
    equivalents: Mapping[str, float] = field(default_factory=dict)
    is_marine: bool = True
    can_be_negative: bool = False


_TEMPERATURE: dict[str, Any] = {
    "unit": "degC",
    "plausible": (-9, 60),
    "colours": "thermal",
    "rival_units": ("K",),
    "can_be_negative": True,
}
_SALINITY: dict[str, Any] = {
    "unit": "1e-3",
    "plausible": (-1, 80),
    "colours": "haline",
    "rival_units": ("kg kg-1",),
    "equivalents": {"1": 1, "kg kg-1": 1000},
}
_SEA_LEVEL: dict[str, Any] = {
    "unit": "m",
    "plausible": (-30, 30),
    "colours": "delta",
    "rival_units": ("cm",),
    "can_be_negative": True,
}
_CURRENT: dict[str, Any] = {
    "unit": "m s-1",
    "plausible": (-15, 15),
    "colours": "delta",
    "rival_units": ("cm s-1",),
    "can_be_negative": True,
}
_SEAWATER_KG_PER_LITRE = 1.025

QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity(
            "sst",
            "sea surface temperature",
            aliases=("analysed_sst", "tos"),
            standard_names=(
                "sea_surface_temperature",
                "sea_surface_foundation_temperature",
                "sea_surface_skin_temperature",
                "sea_surface_subskin_temperature",
            ),
            **_TEMPERATURE,
        ),
        Quantity(
            "temperature",
            "sea temperature",
            aliases=("temp", "thetao", "pottmp", "t_an", "water_temp", "bottomt"),
            standard_names=(
                "sea_water_temperature",
                "sea_water_potential_temperature",
                "sea_water_conservative_temperature",
                "sea_water_potential_temperature_at_sea_floor",
            ),
            **_TEMPERATURE,
        ),
        Quantity(
            "sss",
            "sea surface salinity",
            aliases=("sos",),
            standard_names=("sea_surface_salinity",),
            **_SALINITY,
        ),
        Quantity(
            "salinity",
            "salinity",
            aliases=("so", "salt", "psal", "s_an"),
            standard_names=("sea_water_salinity", "sea_water_practical_salinity"),
            **_SALINITY,
        ),
        Quantity(
            "chlorophyll",
            "chlorophyll a",
            "mg m-3",
            (-1, 2000),
            "algae",
            aliases=("chl", "chla", "chl_a", "chlor_a", "chlos"),
            standard_names=(
                "mass_concentration_of_chlorophyll_a_in_sea_water",
                "mass_concentration_of_chlorophyll_in_sea_water",
                "mass_concentration_chlorophyll_concentration_in_sea_water",
                "mass_concentration_of_phytoplankton_expressed_as_chlorophyll_in_sea_water",
            ),
            rival_units=("kg m-3",),
        ),
        Quantity(
            "oxygen",
            "dissolved oxygen",
            "mmol m-3",
            (-50, 1500),
            "matter_r",
            aliases=("o2", "doxy", "o_an"),
            standard_names=(
                "mole_concentration_of_dissolved_molecular_oxygen_in_sea_water",
                "moles_of_oxygen_per_unit_mass_in_sea_water",
            ),
            rival_units=("ml l-1", "mol m-3"),
            equivalents={"ml l-1": 44.66, "mg l-1": 31.25, "umol kg-1": _SEAWATER_KG_PER_LITRE},
        ),
        Quantity(
            "mld",
            "mixed-layer depth",
            "m",
            (0, 8000),
            "deep",
            aliases=("mlotst",),
            standard_names=(
                "ocean_mixed_layer_thickness",
                "ocean_mixed_layer_thickness_defined_by_sigma_theta",
                "ocean_mixed_layer_thickness_defined_by_sigma_t",
                "ocean_mixed_layer_thickness_defined_by_temperature",
            ),
            rival_units=("cm",),
        ),
        Quantity(
            "ssh",
            "sea surface height",
            aliases=("zos", "adt", "sshg"),
            standard_names=("sea_surface_height_above_geoid",),
            **_SEA_LEVEL,
        ),
        Quantity(
            "sla",
            "sea level anomaly",
            standard_names=("sea_surface_height_above_sea_level",),
            **_SEA_LEVEL,
        ),
        Quantity(
            "eastward_current",
            "eastward current",
            aliases=("uo",),
            standard_names=("eastward_sea_water_velocity",),
            **_CURRENT,
        ),
        Quantity(
            "northward_current",
            "northward current",
            aliases=("vo",),
            standard_names=("northward_sea_water_velocity",),
            **_CURRENT,
        ),
        Quantity(
            "pco2",
            "surface pCO2",
            "uatm",
            (0, 10_000),
            "amp",
            aliases=("spco2",),
            standard_names=("surface_partial_pressure_of_carbon_dioxide_in_sea_water",),
            rival_units=("Pa",),
        ),
        Quantity(
            "precipitation",
            "precipitation",
            "mm day-1",
            (-1, 10_000),
            "rain",
            aliases=("precip",),
            standard_names=("precipitation_flux", "lwe_precipitation_rate"),
            rival_units=("mm month-1", "kg m-2 s-1"),
            equivalents={"kg m-2 s-1": 86_400},
            is_marine=False,
        ),
    )
}


def identify_quantity(name: object, attrs: Mapping[Any, Any] | None = None) -> Quantity | None:
    """The known quantity that a variable holds, by its attributes or else by its name."""
    attrs = attrs or {}
    if "quantity" in attrs:
        return QUANTITIES.get(attrs["quantity"])
    standard_name = str(attrs.get("standard_name", "")).strip().lower()
    for quantity in QUANTITIES.values():
        if standard_name in quantity.standard_names:
            return quantity
    # A CF name outranks the variable's own: "temp" may well be the air's.
    if "_" in standard_name:
        return None
    for quantity in QUANTITIES.values():
        if str(name).lower() in (quantity.name, *quantity.aliases):
            return quantity
    return None
