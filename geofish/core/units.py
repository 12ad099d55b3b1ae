"""Units as producers spell them, and conversion to a quantity's canonical one."""

import re
from functools import cache
from typing import Any, NamedTuple

from geofish.core.quantities import Quantity

_SPELLINGS = {
    "degC": r"(deg(rees?)?[ _.]*|°|º)(c|celsius|celcius|centigrade)|celsius|celcius|c",
    "K": r"(deg(rees?)?[ _.]*|°)?(k|kelvins?)",
    "degF": r"(deg(rees?)?[ _.]*|°)(f|fahrenheit)|fahrenheit",
    "1e-3": r"1\.?0?e-0?3|0\.001|psu|pss(-?78)?|ppt|g kg-1|practical[ _]salinity[ _]units?",
    "m": r"m|met(er|re)s?",
    "uatm": r"(u|micro ?)atm(ospheres?)?",
    "mg m-3": r"(mg|milligrams?)( chla?)? m-3|ug l-1",
    "mg m-2 day-1": r"(mg|milligrams?)( ?c)? m-2 d(ay)?-1",
    "mmol m-3": r"(mmol|millimoles?)([ _](o2|oxygen|n|p|si|c))? (m|meter)-3",
    "ml l-1": r"(ml|millilit(er|re)s?)( l-1|_per_lit(er|re))",
    "umol kg-1": r"(umol|micro ?mol(es?)?)( kg-1|_per_kilogram)",
}
_FOR_READERS = {
    "1e-3": "psu",
    "uatm": "µatm",
    "1": "",
}
_SUPERSCRIPTS = str.maketrans("-123", "⁻¹²³")
_LONGEST_UNIT = 60


class Conversion(NamedTuple):
    """canonical = scale × value + offset."""

    scale: float = 1.0
    offset: float = 0.0


def normalise_unit(unit: str) -> str:
    """One spelling for each unit: "mg/m^3" becomes "mg m-3", "degrees_C" becomes "degC"."""
    text = unit.strip().translate(str.maketrans("µμ⁻¹²³", "uu-123", "^{}")).replace("**", "")
    text = re.sub(r"\s*/\s*([A-Za-z]+)(\d?)", lambda per: f" {per[1]}-{per[2] or 1}", text)
    text = re.sub(r"(?<=[A-Za-z])[.*](?=[A-Za-z])|\s+", " ", text)
    for spelling, pattern in _SPELLINGS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return spelling
    return text


def unit_conversion(found: str, wanted: str) -> Conversion | None:
    """How to turn values in `found` into `wanted`, or None if they measure different things."""
    found, wanted = normalise_unit(found), normalise_unit(wanted)
    if found == wanted:
        return Conversion()
    if (found, wanted) == ("K", "degC"):
        # The commonest case, spared the third of a second that pint takes to load.
        return Conversion(1.0, -273.15)
    source, target = _parse(found), _parse(wanted)
    # Ratios all share one dimension, but percent saturation is not ml/l.
    if source is None or target is None or source.dimensionless:
        return None
    if source.dimensionality != target.dimensionality:
        return None
    zero, one = (_registry().convert(value, source, target) for value in (0.0, 1.0))
    return Conversion(one - zero, zero)


def canonical_conversion(unit: str, quantity: Quantity) -> Conversion | None:
    """How to turn values in `unit` into the quantity's canonical unit, if that can be done."""
    for known, factor in {quantity.unit: 1, **quantity.equivalents}.items():
        if conversion := unit_conversion(unit, known):
            return Conversion(conversion.scale * factor, conversion.offset * factor)
    return None


def infer_unit(quantity: Quantity, lowest: float, highest: float) -> str | None:
    """The only usual unit of `quantity` in which these values are plausible, if there is one."""
    low, high = quantity.plausible
    fitting = []
    for unit in (quantity.unit, *quantity.rival_units):
        scale, offset = canonical_conversion(unit, quantity) or Conversion()
        if low <= scale * lowest + offset and scale * highest + offset <= high:
            fitting.append(unit)
    return fitting[0] if len(fitting) == 1 else None


def display_unit(unit: str | None) -> str:
    """A unit as it is printed in a figure or a sentence."""
    unit = unit or ""
    powers = re.sub(r"(?<=[a-z])-?[123]\b", lambda power: power[0].translate(_SUPERSCRIPTS), unit)
    return _FOR_READERS.get(unit, powers.replace("degC", "°C"))


def _parse(unit: str) -> Any:
    # Only names with small powers reach pint, which would evaluate any arithmetic.
    if len(unit) > _LONGEST_UNIT or not re.fullmatch(
        r"[A-Za-z_]+(-?[1-9])?( [A-Za-z_]+(-?[1-9])?)*", unit
    ):
        return None
    # pint would take a total "per month" for one per 30.44 days, whichever month it was.
    if "month" in unit:
        return None
    import pint

    try:
        parsed = _registry().parse_units(re.sub(r"(-?\d)", r"**\1", unit))
        # pint's decade is a logarithm, which fails only here if it divides another unit.
        _registry().Quantity(1.0, parsed).to_base_units()
        return parsed
    except pint.PintError, ValueError, TypeError:
        return None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
