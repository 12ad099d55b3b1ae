"""The units of catch and effort, as a logbook's headers and its user write them."""

import re

from geofish.core.errors import UnitsError
from geofish.tables.cells import with_brackets

_SPELLINGS = {
    "kg": "kg|kgs|kilos?|kilograms?",
    "g": "g|grams?",
    "lb": "lbs?|pounds",
    "tonnes": "t|mt|tonnes?|metric tons?",
    "fish": "fish|n|no|nr|num|numbers?|count",
    "hooks": "hooks?",
    "hours": "h|hrs?|hours?",
    "days": "days?",
}
_KILOGRAMS = {"g": 0.001, "lb": 0.45359237, "kg": 1, "tonnes": 1000}
# As in catch_kg.
UNIT_SUFFIX = "|".join(_SPELLINGS.values())


def usual_spelling(unit: str) -> str:
    known = (
        name for name, words in _SPELLINGS.items() if re.fullmatch(words, unit.lower().strip(" ."))
    )
    return next(known, unit.strip())


def unit_in(header: str) -> str | None:
    """The "kg" of "Catch (kg)"; hooks, if the header counts nothing but single ones."""
    letters = re.sub(r"[\W_]", "", header.lower())
    if re.fullmatch(r"(effort|n|no|num|number|total)?(of)?hooks?(set|n|no|number)?", letters):
        return "hooks"
    found = re.search(r"[(\[](.+?)[)\]]", with_brackets(header))
    found = found or re.search(rf"(?i)[\W_]({UNIT_SUFFIX})$", header)
    unit = found and usual_spelling(found[1])
    # "Effort (no.)" is a count of anything.
    return None if unit == "fish" and "effort" in letters else unit


def stated_unit(header: str, asked: str | None, origin: str) -> tuple[str | None, float]:
    """A column's unit, and the factor that brings it there from the one in its header."""
    own, asked = unit_in(header), asked and usual_spelling(asked)
    if not own or not asked or own.lower() == asked.lower():
        return asked or own, 1
    if own in _KILOGRAMS and asked in _KILOGRAMS:
        return asked, _KILOGRAMS[own] / _KILOGRAMS[asked]
    raise UnitsError(
        f"The column '{header}' of {origin} says that it is in {own}, which cannot be converted to "
        f"{asked}. Leave that option out, or convert the column and rename it."
    )
