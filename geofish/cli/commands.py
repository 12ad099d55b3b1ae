"""The `geofish` command. Each subcommand imports what it needs, so that `--help` is instant."""

import gc
import io
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import geofish
from geofish.cli.display import for_a_person

if TYPE_CHECKING:
    from geofish.study.runner import Results

app = typer.Typer(
    help=geofish.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Recipe = Annotated[Path, typer.Argument(help="The recipe, a YAML file.")]
Out = Annotated[Path | None, typer.Option(help="The output folder; results/RECIPE by default.")]
Data = Annotated[
    Path | None,
    typer.Option(help="Where the recipe's relative paths start; its folder by default."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(help="Run on a dask cluster: its scheduler's address, or its scheduler file."),
]
Stores = Annotated[
    str | None,
    typer.Option(help="Keep the cube and the maps under s3://BUCKET/PREFIX, not in --out."),
]


def _on(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    from geofish.core.cluster import connected

    return connected(scheduler)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"geofish {geofish.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The output folder.")] = Path("geofish-demo"),
) -> None:
    """Run a whole study on a simulated ocean, offline."""
    from geofish.study.starters import run_demo

    with for_a_person():
        _show_results(run_demo(out))


@app.command()
def init(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("recipe.yaml"),
) -> None:
    """Write a commented recipe to edit."""
    from geofish.study.starters import write_template

    with for_a_person():
        write_template(path)
    typer.echo(f"Wrote {path}. Edit it, then run: geofish check {path}")


@app.command()
def check(recipe: Recipe, data: Data = None) -> None:
    """Check a recipe, and list what it would download; fetch and compute nothing."""
    from geofish.study.checking import check_recipe

    with for_a_person(show_log=False):
        typer.echo("\n".join(check_recipe(recipe, data)))


@app.command()
def run(
    recipe: Recipe,
    out: Out = None,
    data: Data = None,
    stores: Stores = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a recipe: cube, models, maps, scenarios and report."""
    with for_a_person(), _on(scheduler):
        _show_results(geofish.run(recipe, out, data=data, stores=stores))


@app.command()
def cube(
    recipe: Recipe,
    out: Out = None,
    data: Data = None,
    stores: Stores = None,
    scheduler: Scheduler = None,
) -> None:
    """Build a recipe's cube alone."""
    from geofish.study.runner import run_cube

    with for_a_person(), _on(scheduler):
        typer.echo(f"Cube: {run_cube(recipe, out, data=data, stores=stores)}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A saved model.")],
    cube: Annotated[str, typer.Argument(help="A cube with the model's variables.")],
    out: Annotated[str, typer.Option(help="The maps: a name ending in .zarr, .nc or .tif.")],
    scheduler: Scheduler = None,
) -> None:
    """Apply a saved model to a cube. A cube or .zarr maps may be on s3://."""
    with for_a_person(), _on(scheduler):
        maps = geofish.project(geofish.load_model(model), geofish.open_cube(cube))
        geofish.write_maps(maps.drop_vars("change").isel(scenario=0, drop=True), out)
    typer.echo(f"Maps: {out}")


@app.command()
def inspect(
    file: Annotated[
        str, typer.Argument(help="A field (or a quoted glob), table, zones, cube or model.")
    ],
    variable: Annotated[
        str | None, typer.Option(help="Show only this variable of a field.")
    ] = None,
    species: Annotated[str | None, typer.Option(help="The species to read from a table.")] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(help="What the file does not say, such as depth_units=m or columns.lat=Y."),
    ] = None,
) -> None:
    """Show how geofish reads a file."""
    from geofish.study.inspection import inspect_file, read_options

    with for_a_person(show_log=False):
        typer.echo("\n".join(inspect_file(file, variable, species, **read_options(option or []))))


@app.command()
def catalog(
    words: Annotated[
        list[str] | None, typer.Argument(help="Words to search for, or a source's name.")
    ] = None,
    file: Annotated[list[Path] | None, typer.Option(help="A catalog of your own to add.")] = None,
) -> None:
    """List or search the datasets that a recipe can name as a source."""
    from geofish.study.browsing import describe_catalog

    with for_a_person():
        typer.echo("\n".join(describe_catalog(words or [], file or [])))


@app.command()
def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete it, so that data are fetched anew.")
    ] = False,
) -> None:
    """Show where downloads are kept, and their size."""
    from geofish.core.cache import cache_bytes, cache_root, clear_cache
    from geofish.core.files import format_size

    with for_a_person():
        size = format_size(cache_bytes())
        if clear:
            clear_cache()
    typer.echo(f"{'Deleted' if clear else 'Cache:'} {size} in {cache_root()}")


@app.command()
def schema() -> None:
    """Print the JSON schema of recipes, for an editor."""
    import json

    from geofish.study.schema import recipe_schema

    typer.echo(json.dumps(recipe_schema()))


def _show_results(results: Results) -> None:
    if results.was_up_to_date:
        typer.echo("Nothing has changed since the last run.")
    typer.echo("".join(f"\n- {finding}" for finding in results.findings))
    typer.echo(f"\nReport: {results.report}")


def main() -> None:
    # A pipe on Windows cannot carry every sign that a finding may hold.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Python's default searches for cycles so often that it takes a sixth of a command's start.
    gc.set_threshold(50_000)
    app(prog_name="geofish")
