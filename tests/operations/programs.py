"""Other programs on loopback, each for the length of a `with` block."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import PLANTAIL_BIN, START_SECONDS, clean_environment, free_port

RECIPES = Path(__file__).resolve().parents[2] / "config"
# Neither PostgreSQL nor PgBouncer runs as root.
DATABASE_USER = "postgres" if os.geteuid() == 0 else None


def eventually(what, check):
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := check():
                return found
        time.sleep(0.05)
    raise AssertionError(f"gave up waiting for {what}")


def run(*command, **options):
    options = {"env": clean_environment(), "timeout": START_SECONDS} | options
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def add_key(store_flags, *arguments):
    return run(PLANTAIL_BIN, "keys", "add", *arguments, *store_flags).stdout.strip()


def recipe(name, replacements):
    """A shipped file, with only its addresses changed."""
    text = (RECIPES / name).read_text()
    for shipped, ours in replacements.items():
        assert shipped in text
        text = text.replace(shipped, ours)
    return text


@contextmanager
def serving(port, *command, **options):
    def is_listening():
        assert process.poll() is None, f"{command[0]} has exited"
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
        return True

    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            eventually(command[0], is_listening)
            yield
        finally:
            process.terminate()


@contextmanager
def pgbouncer():
    """Gives the URL of an empty PostgreSQL behind a pool of three connections, in transaction mode."""
    tools, server, pooler = Path(os.environ["PLANTAIL_TEST_POSTGRES_BIN"]), free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        if DATABASE_USER:
            shutil.chown(folder, DATABASE_USER)
        there = {"user": DATABASE_USER, "cwd": folder}
        run(
            tools / "initdb",
            "--auth=trust",
            "--username=plantail",
            "-E",
            "UTF8",
            "--no-sync",
            "data",
            **there,
        )
        Path(folder, "users").write_text('"plantail" ""\n')
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooler}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\n"
        )
        settings = f"-p {server} -h 127.0.0.1 -k {folder} -c fsync=off"
        run(tools / "pg_ctl", "start", "-D", "data", "--log=log", "-o", settings, **there)
        try:
            with serving(pooler, "pgbouncer", "--quiet", "pool.ini", **there):
                yield f"postgres://plantail@127.0.0.1:{pooler}/postgres"
        finally:
            run(tools / "pg_ctl", "stop", "-D", "data", "--mode=immediate", **there)


@contextmanager
def nginx(folder, first, second):
    """Gives the origin of the shipped recipe, in front of two replicas."""
    port = free_port()
    places = {"127.0.0.1:8787": first, "127.0.0.1:8788": second, "listen 8080": f"listen 127.0.0.1:{port}"}
    (folder / "plantail.conf").write_text(recipe("nginx.conf", places))
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log error.log; events {}"
        f"http {{ access_log off; {temporary} include plantail.conf; }}"
    )
    with serving(port, "nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"):
        yield f"http://127.0.0.1:{port}"
