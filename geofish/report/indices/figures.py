"""The index, its steps, and each term's influence."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geofish.abundance.standardising import AbundanceIndex
from geofish.report.figures.layout import BLUE, GREY, ORANGE, WIDTH, bare
from geofish.report.study import percent


def index_lines(result: AbundanceIndex) -> Figure:
    figure, (axes,) = _panels(1, 3.2)
    table, flagged = _every_year(result.table), result.table[result.table["flags"] != ""]
    label = f"{100 * result.coverage:g}% interval"
    axes.fill_between(
        table.index, table["low"], table["high"], color=BLUE, alpha=0.2, linewidth=0, label=label
    )
    _line(axes, table["index"], BLUE, "standardised index")
    _line(axes, table["nominal"], ORANGE, "nominal CPUE", "--")
    if len(flagged):
        axes.plot(flagged["index"], "o", color="black", fillstyle="none", label="flagged year")
    axes.set(ylabel="Relative to the mean", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def steps(result: AbundanceIndex) -> Figure:
    figure, panels = _panels(len(result.steps.columns), 1.3)
    table = _every_year(result.steps)
    for number, (axes, name) in enumerate(zip(panels, table, strict=True)):
        _line(axes, _every_year(result.table)["nominal"], ORANGE, "nominal CPUE", "--")
        if number:
            _line(axes, table.iloc[:, number - 1], GREY, "the step before")
        _line(axes, table[name], BLUE, "with this term")
        axes.set_title(f"+ {name}" if number else name)
    panels[0].set_ylim(0, None)
    figure.legend(handles=list(panels[-1].lines), loc="outside upper center", ncols=3)
    figure.supylabel("Relative to the mean", fontsize=8)
    return figure


def influences(result: AbundanceIndex) -> Figure:
    figure, panels = _panels(len(result.influence.columns), 1.3)
    for axes, (name, values) in zip(panels, _every_year(result.influence).items(), strict=True):
        axes.axhline(1, color="black", linewidth=0.6)
        _line(axes, values, BLUE, name)
        axes.set_title(f"{name}: {percent(result.overall_influence[name])} overall")
    figure.supylabel("Factor on nominal CPUE", fontsize=8)
    return figure


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH, 0.4 + count * height), layout="constrained")
    panels = figure.subplots(count, sharex=True, sharey=True, squeeze=False)[:, 0]
    panels[0].locator_params("x", integer=True)
    return figure, [bare(axes) for axes in panels]


def _line(axes: Axes, values: pd.Series, colour: str, label: str, style: str = "-") -> None:
    axes.plot(values, f".{style}", color=colour, label=label, linewidth=1, markersize=3)


def _every_year(table: pd.DataFrame) -> pd.DataFrame:
    """So that no line crosses a year without records."""
    return table.reindex(range(table.index.min(), table.index.max() + 1))
