"""Ways to begin: the demo, and a recipe to edit."""

from importlib.resources import files
from pathlib import Path

from geofish.core.errors import StoreError
from geofish.core.hashes import code_digest
from geofish.study.outputs import OutputFolder
from geofish.study.runner import Results, run

_DEMO_FILES = (
    "recipe.yaml",
    "simulated_sst.nc",
    "simulated_chlorophyll.nc",
    "simulated_catches.csv",
)


def run_demo(out: Path) -> Results:
    """Simulate an ocean and a fishery into `out/simulated`, and run them as any recipe is run."""
    inputs, key = OutputFolder(out / "simulated"), code_digest("study")
    if not inputs.finished(key):
        from geofish.study.simulation import write_simulation

        inputs.require_free(_DEMO_FILES)
        with inputs.writing():
            write_simulation(inputs.files)
            (inputs.files / "recipe.yaml").write_bytes(
                files(__package__).joinpath("demo.yaml").read_bytes()
            )
            inputs.publish(key, {"simulated": True})
    return run(inputs.root / "recipe.yaml", out)


def write_template(path: Path) -> None:
    if path.exists():
        raise StoreError(f"{path} exists already. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(files(__package__).joinpath("template.yaml").read_bytes())
