"""Copernicus Marine's login, catalogue and zarr stores, as its toolbox expects them."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
from zarr.storage import MemoryStore

USERNAME, PASSWORD = "a-test-user", "s3cret-pass/word"
LOGIN = {
    "COPERNICUSMARINE_SERVICE_USERNAME": USERNAME,
    "COPERNICUSMARINE_SERVICE_PASSWORD": PASSWORD,
}
CHUNKS = r"\.zarr/(?!time|latitude|longitude|elevation)\w+/\d"
_AXES = {"longitude": "x", "latitude": "y", "elevation": "z"}


def point_toolbox_at(url, patch=setattr):
    """The toolbox's hosts are fixed in its code, and it drops a store's port."""
    from copernicusmarine.core_functions import credentials_utils, custom_open_zarr
    from copernicusmarine.core_functions import marine_datastore_config as config

    def parse(address):
        bucket, _, path = urlsplit(address).path[1:].partition("/")
        return url, bucket, path

    patch(credentials_utils, "COPERNICUS_MARINE_AUTH_SYSTEM_TOKEN_ENDPOINT", f"{url}/token")
    patch(credentials_utils, "COPERNICUS_MARINE_AUTH_SYSTEM_USERINFO_ENDPOINT", f"{url}/userinfo")
    patch(config, "MARINE_DATASTORE_CONFIG_URL_DIRECT", f"{url}/config")
    patch(config, "MARINE_DATASTORE_CONFIG_URL_CDN", f"{url}/config")
    patch(custom_open_zarr, "parse_access_dataset_url", parse)


def zarr_files(dataset, chunks, encoding=None):
    """A consolidated zarr 2 store by key, without its empty chunks."""
    content = {}
    encodings = {
        name: {
            "chunks": [min(chunks.get(d, n), n) for d, n in values.sizes.items()],
            **(encoding or {}).get(name, {}),
        }
        for name, values in dataset.items()
    }
    dataset.to_zarr(
        MemoryStore(content),
        zarr_format=2,
        consolidated=True,
        encoding=encodings,
        write_empty_chunks=False,
    )
    return {key: value.to_bytes() for key, value in content.items()}


class Marine:
    def __init__(self, server):
        self.server, self.items = server, {}
        url = server.url
        services = ("mds", "mds/serverlessArco", "mds/serverlessArco/meta", "mds/serverlessNative")
        catalogue = {
            "stac": f"{url}/stac/catalog.stac.json",
            "stacRoot": f"{url}/stac",
            "idMapping": f"{url}/ids",
        }
        server.route("/token", self._token)
        server.route("/userinfo", lambda call: {"preferred_username": USERNAME})
        server.route(
            "/config",
            lambda call: {
                "clientVersions": dict.fromkeys(services, ">=1.2.2"),
                "catalogues": [catalogue],
            },
        )
        server.route(
            "/ids", lambda call: {dataset: "PRODUCT" for dataset, _ in self.items.values()}
        )
        server.route("/stac/catalog.stac.json", self._catalog)
        server.route("/stac/PRODUCT/product.stac.json", self._product)
        server.route("/stac/PRODUCT/(.+)/dataset.stac.json", lambda call, item: self.items[item][1])
        # Like the real bucket, it forbids listing, and so answers 403 for what it does not have.
        server.route("/arco/.*", lambda call: (403, b""))

    def add(
        self, dataset_id, dataset, layouts, version="202311", part=None, encoding=None, **properties
    ):
        """`layouts` has the chunks of each store, by its asset's name. Depth becomes elevation."""
        if "depth" in dataset.dims:
            dataset = (
                dataset.assign_coords(depth=-dataset["depth"])
                .rename(depth="elevation")
                .sortby("elevation")
            )
            dataset["elevation"].attrs = {"units": "m", "positive": "up", "axis": "Z"}
        item_id = f"{dataset_id}_{version}" + (f"--ext--{part}" if part else "")
        assets = {}
        for asset, chunks in layouts.items():
            root = f"/arco/{item_id}/{asset}.zarr"
            self.server.files |= {
                f"{root}/{key}": data for key, data in zarr_files(dataset, chunks, encoding).items()
            }
            assets[asset] = {
                "href": self.server.url + root,
                "type": "application/vnd+zarr",
                "viewDims": {dim: _view(dataset, dim, chunks) for dim in dataset.dims},
            }
        properties |= {
            "datetime": None,
            "start_datetime": "1993-01-01T00:00:00Z",
            "end_datetime": "2030-01-01T00:00:00Z",
            "cube:dimensions": {
                d: {"axis": _AXES[d]} if d in _AXES else {"type": "temporal"} for d in dataset.dims
            },
            "cube:variables": {
                name: {
                    "id": name,
                    "dimensions": list(values.dims),
                    "standardName": None,
                    "unit": values.attrs.get("units"),
                }
                for name, values in dataset.items()
            },
        }
        item = {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": item_id,
            "links": [],
            "assets": assets,
        }
        item |= {
            "bbox": [-180, -90, 180, 90],
            "geometry": {"type": "Point", "coordinates": [0, 0]},
            "properties": properties,
        }
        self.items[item_id] = dataset_id, item

    def _token(self, call):
        form = parse_qs(call.body.decode())
        if (form["username"], form["password"]) == ([USERNAME], [PASSWORD]):
            return {"access_token": "token"}
        return 400, {"error": "invalid_grant"}

    def _catalog(self, call):
        links = [{"rel": "child", "href": "PRODUCT/product.stac.json"}]
        return {
            "type": "Catalog",
            "stac_version": "1.0.0",
            "id": "all",
            "description": "-",
            "links": links,
        }

    def _product(self, call):
        extent = {
            "spatial": {"bbox": [[-180, -90, 180, 90]]},
            "temporal": {"interval": [[None, None]]},
        }
        links = [{"rel": "item", "href": f"{item}/dataset.stac.json"} for item in self.items]
        about = {
            "type": "Collection",
            "stac_version": "1.0.0",
            "id": "PRODUCT",
            "title": "A product",
        }
        return {
            **about,
            "description": "-",
            "license": "proprietary",
            "extent": extent,
            "links": links,
        }


def _view(dataset, dim, chunks):
    values = dataset[dim].values
    if dim == "time":
        values = values.astype("datetime64[ms]").astype(np.int64)
    return {
        "chunkLen": {
            name: min(chunks.get(dim, len(values)), len(values)) for name in dataset.data_vars
        },
        "len": len(values),
        "units": "milliseconds since 1970-01-01 00:00:00Z (no leap seconds)"
        if dim == "time"
        else "",
        "coords": {"type": "explicit", "values": values.tolist()},
    }
