"""A real S3 server and a real dask cluster, as processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
LOGIN = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "a-secret-of-the-tests"}


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [own.getsockname()[1] for own in held]


@contextmanager
def running(command, folder, **environment):
    with (folder / "log.txt").open("ab") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | environment,
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def eventually(attempt, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def seaweedfs(program, folder):
    """Gives the endpoint."""
    key, secret = LOGIN.values()
    user = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}]}
    user["actions"] = ["Admin", "Read", "Write", "List"]
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "master.telemetry": "false",
        "master.raftHashicorp": "true",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 30,
        "s3.config": "users.json",
        "s3.port.iceberg": 0,
    }
    command = [program, "server", "-s3", *(f"-{name}={own}" for name, own in options.items())]
    with running(command, folder):
        eventually(lambda: socket.create_connection(("127.0.0.1", ports["s3.port"])).close())
        yield f"http://127.0.0.1:{ports['s3.port']}"


class Cluster(ExitStack):
    """Its processes work in a folder of their own, as they would on other machines."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers, self.file = folder, [], folder / "scheduler.json"
        self.address = f"tcp://127.0.0.1:{(port := free_ports(1)[0])}"
        self.scheduler = self._start("scheduler", "--port", port, "--scheduler-file", self.file)

    def keep_workers(self, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            self.workers.append(self._start("worker", self.address, "--no-nanny", "--nthreads", 1))

    def _start(self, role, *options):
        guard = "from tests.stand_ins.loopback import keep_to_loopback; keep_to_loopback()"
        code = f"{guard}; from distributed.cli.dask_{role} import main; main()"
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-c", code, *options, *local]
        return self.enter_context(running(command, self.folder, PYTHONPATH=str(ROOT)))
