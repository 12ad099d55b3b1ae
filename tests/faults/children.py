"""Work in a forked child, which can be killed or starved of disk without a fresh start-up."""

import errno
import os
import resource
import signal
import sys
import warnings
from fnmatch import fnmatch

import dask
from threadpoolctl import threadpool_limits

KILLED, FINISHED = "killed", "finished"


def in_child(work, *preparations):
    """KILLED, FINISHED, or the error's class and message."""
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        outcome = FINISHED
        try:
            # The parent's pools of threads do not come along.
            with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
                for prepare in preparations:
                    prepare()
                work()
        except BaseException as error:
            outcome = f"{type(error).__name__}: {error}"
        finally:
            os.write(writing, outcome.encode())
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        outcome = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: outcome, -signal.SIGKILL: KILLED}.get(status, f"exit status {status}")


def before_writing(pattern, action):
    """Act just before a path that matches is written, or is renamed to."""

    def hook(event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (is_write or event == "os.rename") and fnmatch(
            str(arguments[0 if is_write else 1]), pattern
        ):
            action()

    return lambda: sys.addaudithook(hook)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def find_no_space():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def files_of_at_most(size):
    """The system itself then refuses to write more, to compiled libraries too."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
