"""Keeps a process on loopback. Run as a module, it is `geofish` pointed at a stand-in's address."""

import sys


def _refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        raise RuntimeError(f"A test tried to reach {host}.")


def keep_to_loopback():
    sys.addaudithook(_refuse_other_hosts)


if __name__ == "__main__":
    from geofish.cli.commands import main
    from geofish.sources.services import cds_jobs
    from tests.stand_ins.marine import point_toolbox_at

    keep_to_loopback()
    point_toolbox_at(sys.argv.pop(1))
    cds_jobs.POLL_EVERY = (0.01, 0.01)
    main()
