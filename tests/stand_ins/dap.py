"""ERDDAP's griddap and OPeNDAP's DAP2, each serving a Dataset whose numbers are as stored."""

import re

import numpy as np

from tests.stand_ins.cds import netcdf_bytes

_TYPES = {"float32": "Float32", "float64": "Float64", "int16": "Int16", "int32": "Int32"}


def serve_erddap(server, path, dataset, alter=lambda reply: reply):
    def describe(call):
        variables = "".join(
            f'<variable name="{n}" shape="{" ".join(v.dims)}"/>'
            for n, v in dataset.variables.items()
        )
        return f'<netcdf xmlns="https://www.unidata.ucar.edu/namespaces/netcdf/ncml-2.2">{variables}</netcdf>'.encode()

    def subset(call):
        name, ranges = (
            call.query.partition("[")[0],
            re.findall(r"\[\((.+?)\):1:\((.+?)\)\]", call.query),
        )
        if name in dataset.dims:
            return netcdf_bytes(dataset[[name]])
        if name not in dataset or len(ranges) != dataset[name].ndim:
            return 404, b"Your query produced no matching results"
        nearest = {
            dim: [int(np.abs(dataset[dim].values - float(value)).argmin()) for value in ends]
            for dim, ends in zip(dataset[name].dims, ranges, strict=True)
        }
        reply = dataset[[name]].isel(
            {dim: slice(first, last + 1) for dim, (first, last) in nearest.items()}
        )
        return netcdf_bytes(alter(reply) if reply[name].size > 1 else reply)

    server.route(f"{path}.ncml", describe)
    server.route(f"{path}.nc", subset)
    return server.url + path


def serve_opendap(server, path, dataset, alter=lambda reply: reply):
    """As THREDDS does, it sends a variable whose dimensions all have coordinates as a grid."""

    def with_axes(values):
        is_grid = values.name not in values.dims and all(
            dim in values.coords for dim in values.dims
        )
        return [values, *(values[dim] for dim in values.dims if is_grid)]

    def declared(array):
        sizes = "".join(f"[{dim} = {size}]" for dim, size in array.sizes.items())
        return f"{_TYPES[array.dtype.name]} {array.name}{sizes};"

    def structure(variables):
        lines = []
        for first, *axes in variables:
            grid = [
                "Grid {",
                "ARRAY:",
                declared(first),
                "MAPS:",
                *map(declared, axes),
                f"}} {first.name};",
            ]
            lines += grid if axes else [declared(first)]
        return "\n".join(["Dataset {", *lines, "} simulated;\n"]).encode()

    def attributes(call):
        def line(key, value):
            return (
                f'String {key} "{value}";'
                if isinstance(value, str)
                else f"{_TYPES[np.asarray(value).dtype.name]} {key} {value!s};"
            )

        groups = {name: values.attrs for name, values in dataset.variables.items()} | {
            "NC_GLOBAL": dataset.attrs
        }
        blocks = [
            "\n".join([f"{name} {{", *map(line, attrs, attrs.values(), strict=True), "}"])
            for name, attrs in groups.items()
        ]
        return "\n".join(["Attributes {", *blocks, "}\n"]).encode()

    def data(call):
        values = dataset[call.query.partition("[")[0]]
        values = values[
            tuple(slice(int(a), int(b) + 1) for a, b in re.findall(r"(\d+):1:(\d+)", call.query))
        ]
        arrays = with_axes(alter(values) if values.ndim > 1 else values)
        # XDR has no numbers shorter than four bytes, and gives an array's length twice.
        encoded = [
            np.array([a.size] * 2, ">i4").tobytes()
            + a.values.astype(">i4" if a.dtype.kind == "i" else a.dtype.newbyteorder(">")).tobytes()
            for a in arrays
        ]
        return structure([arrays]) + b"\nData:\n" + b"".join(encoded)

    server.route(
        f"{path}.dds",
        lambda call: structure(with_axes(dataset[name]) for name in dataset.variables),
    )
    server.route(f"{path}.das", attributes)
    server.route(f"{path}.dods", data)
    return server.url + path
