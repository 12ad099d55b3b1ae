import os
import shutil
import uuid

import pytest
import s3fs

from tests.scale.servers import LOGIN, ROOT, eventually, seaweedfs


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    """A file system of SeaweedFS, which geofish finds through the environment."""
    program = shutil.which("weed", path=ROOT / ".venv-s3" / "bin") or shutil.which("weed")
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No S3 server; run `make s3-server`.")
    with (
        seaweedfs(program, tmp_path_factory.mktemp("s3")) as endpoint,
        pytest.MonkeyPatch.context() as patch,
    ):
        settings = {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
        for name, value in (LOGIN | settings).items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        files = s3fs.S3FileSystem(use_listings_cache=False)
        eventually(lambda: files.mkdir("ocean"))
        eventually(lambda: files.pipe_file("ocean/ready", b"x" * 10_000))
        yield files
        s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def prefix(storage):
    return f"s3://ocean/{uuid.uuid4().hex}"
