"""Work that many tests would repeat, done once or less fully, so that CI stays short."""

from functools import cache, lru_cache

import botocore.session
from PIL import Image

from geofish.report import drivers, page
from geofish.tables import cells

RENDER, _PARSE = page._rendered, cells._cells
_LARGE_TABLE = 500_000


def share_repeated_work():
    # Each session would parse all of botocore's descriptions of services again.
    botocore.session.create_loader = cache(botocore.session.create_loader)
    cells._cells = _parsed


def _parsed(text, header, origin):
    if len(text) < _LARGE_TABLE:
        return _PARSE(text, header, origin)
    return _parsed_once(text, header._replace(names=tuple(header.names)), origin).copy()


_parsed_once = lru_cache(8)(_PARSE)


def lighten_reports(patch, node):
    """Outside the report's own tests, fewer rows are explained, and figures are seldom rendered.

    Rendering would take half of a small run's time, and half of that goes to spacing the panels.
    """
    if (folder := node.path.parent.name) == "report":
        return
    render = RENDER if node.config.getoption("thorough") else _unspaced
    is_rendered = folder == "studies" or node.get_closest_marker("rendered")
    patch.setattr(page, "_rendered", render if is_rendered else _blank)
    patch.setattr(page, "DOTS_PER_INCH", 30)
    for name, value in {"_SECONDS": 1, "_FEWEST_ROWS": 600, "_MOST_RECORDS": 400}.items():
        patch.setattr(drivers, name, value)


def _unspaced(figure):
    figure.set_layout_engine("none")
    return RENDER(figure)


def _blank(_figure):
    return Image.new("L", (1, 1))
