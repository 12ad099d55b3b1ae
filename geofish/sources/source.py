"""A field that is understood but not yet chunked, so that cutting it costs nothing."""

from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import LEVEL, coordinate, longitude_cells
from geofish.core.files import Location
from geofish.core.hashes import digest, digest_of_arrays
from geofish.core.steps import step_attributes
from geofish.sources.options import FileOptions
from geofish.sources.reading import TidyArray
from geofish.spatial.mesh import Mesh

# The rows and columns of a curvilinear grid.
MESH_DIMS = ("y", "x")


@dataclass(frozen=True)
class Source:
    """`files` and `stamps` say, for each file of the array, what its values depend on.

    `mesh` places a curvilinear grid. `depths` has each cell's own depth, if it has one.
    """

    name: str
    array: TidyArray
    coords: dict[str, tuple]
    attrs: dict[str, Any]
    files: list[list[Location]]
    stamps: list[str]
    options: FileOptions
    mesh: Mesh | None = None
    depths: TidyArray | None = None

    def take(self, dim: str, positions: np.ndarray) -> Source:
        """The source at some positions along one dimension."""
        _, values, attrs = self.coords[dim]
        values, mesh = values[positions], self.mesh
        if dim == "time":
            attrs = {**attrs, **step_attributes(values, attrs["step"])}
        if dim == "lon":
            cells = longitude_cells(values)
            positions, values = positions[cells.order], cells.centres
        if mesh and dim in MESH_DIMS:
            mesh = Mesh(
                *(part.take(positions, MESH_DIMS.index(dim)) for part in (mesh.lon, mesh.lat))
            )
        axis = list(self.coords).index(dim)
        return replace(
            self,
            array=self.array.take(axis, positions),
            coords={**self.coords, dim: (dim, values, attrs)},
            mesh=mesh,
            depths=self.depths and self.depths.take(axis, positions),
        )

    def field(self) -> xr.DataArray:
        layout = digest_of_arrays(self.array.file_of_step, *self.array.indices)
        token = digest(self.name, self.stamps, self.options, layout)
        data: da.Array = self.array.lazy(token)
        dims = tuple(self.coords)
        coords = {dim: axis for dim, axis in self.coords.items() if dim not in (LEVEL, *MESH_DIMS)}
        if self.mesh:
            for name, values in (("lat", self.mesh.lat), ("lon", self.mesh.lon)):
                attrs = {k: v for k, v in coordinate(name, values)[2].items() if k != "axis"}
                coords[name] = (MESH_DIMS, values, attrs)
        if self.depths:
            # Every variable of a file has the same depths, and xarray sees that from the name.
            name = digest(self.stamps, self.options, layout, data.chunks)
            coords["depth"] = (dims, self.depths.lazy(name, data.chunks), self.coords[LEVEL][2])
        return xr.DataArray(data, coords, dims, self.name, self.attrs)
