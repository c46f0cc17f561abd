"""Starts a client as a process of its own, and ends it with all its children."""

import contextlib
import multiprocessing
import os
import runpy
import signal
import sys
import tempfile

START_SECONDS = 300

# Importing a Python agent takes many times as long as running it, so each start is forked from one
# process that has done the imports and nothing else.
_forks = multiprocessing.get_context("forkserver")


def preload(modules):
    _forks.set_forkserver_preload(["__main__", *modules])


def execute(command, folder, env):
    """Returns the exit status, or "timeout", and the output."""
    # A file, not a pipe, and a process group: clients leave children behind.
    with tempfile.NamedTemporaryFile("w+", errors="replace") as output:
        process = _forks.Process(target=_become, args=(command, folder, env, output.name))
        process.start()
        try:
            process.join(START_SECONDS)
            status = "timeout" if process.exitcode is None else process.exitcode
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.join(START_SECONDS)
        return status, output.read()


def _become(command, folder, env, output):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY), 1)
    os.dup2(1, 2)
    if command[:2] != [sys.executable, "-m"]:
        os.execvp(command[0], command)
    sys.argv = command[2:]
    runpy.run_path(sys.modules[command[2]].__file__, run_name="__main__")
