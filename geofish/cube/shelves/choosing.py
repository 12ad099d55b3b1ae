"""The shelf for a place."""

from geofish.core.buckets import Place, S3Path
from geofish.cube.shelves.bucket import InBucket
from geofish.cube.shelves.disk import OnDisk

Shelf = OnDisk | InBucket


def shelf_of(path: Place) -> Shelf:
    return InBucket(path) if isinstance(path, S3Path) else OnDisk(path)
