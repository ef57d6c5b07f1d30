"""A database of the harness's own, on a disk of its own."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.chaos.disks import make_disk
from benchmarks.chaos.processes import family_of, signal_each
from benchmarks.rig import free_port, wait_until

QUIETLY = {"cwd": "/", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class _Server:
    def __init__(self, rig):
        self.folder, self._port, self.process = make_disk(rig, "database"), free_port(), None
        self._create(rig)
        rig.callback(self._stop, signal.SIGKILL)
        self.ensure_running()

    def ensure_running(self):
        def is_ready():
            # It exits at once while a killed predecessor still holds its files or memory.
            if self.process is None or self.process.poll() is not None:
                self.process = self._launch()
            return subprocess.run(self._ping_command(), **QUIETLY).returncode == 0

        wait_until(is_ready)

    @contextmanager
    def down(self, *, killed=False):
        self._stop(signal.SIGKILL if killed else self.SHUTDOWN_SIGNAL)
        try:
            yield
        finally:
            self.ensure_running()

    def _stop(self, number):
        if self.process:
            pids = family_of(self.process)
            signal_each(pids if number == signal.SIGKILL else pids[:1], number)
            self.process.wait()


class Postgres(_Server):
    SHUTDOWN_SIGNAL = signal.SIGINT

    def _create(self, rig):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin, self._as = Path(found).resolve().parent, dict(QUIETLY)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._as["user"] = "postgres"
            rig.folder.chmod(0o711)
            shutil.chown(self.folder, "postgres")
        options = ["-D", self.folder, "--auth=trust", "--username=postgres", "--encoding=UTF8"]
        subprocess.run([self._bin / "initdb", *options], check=True, **self._as)
        self.url = f"postgres://postgres@127.0.0.1:{self._port}"

    def _launch(self):
        options = ["-D", self.folder, f"-p{self._port}", "-k", self.folder, "-h127.0.0.1"]
        options += ["--max_connections=300", "--max_wal_size=128MB"]
        return subprocess.Popen([self._bin / "postgres", *options], **self._as)

    def _ping_command(self):
        return [self._bin / "pg_isready", "-h127.0.0.1", f"-p{self._port}"]


class MariaDb(_Server):
    SHUTDOWN_SIGNAL = signal.SIGTERM

    def _create(self, rig):
        self._options = ["--no-defaults", f"--datadir={self.folder}", "--innodb-log-file-size=32M"]
        no_password = "--auth-root-authentication-method=normal"
        subprocess.run(["mariadb-install-db", *self._options, no_password], check=True, **QUIETLY)
        self.url = f"mysql://root@127.0.0.1:{self._port}"

    def _launch(self):
        options = [*self._options, f"--socket={self.folder}/socket", f"--port={self._port}"]
        options += ["--bind-address=127.0.0.1", "--character-set-server=utf8mb4"]
        options += ["--max-connections=300", *(["--user=root"] if os.geteuid() == 0 else [])]
        program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
        return subprocess.Popen([program, *options], **QUIETLY)

    def _ping_command(self):
        return [
            "mariadb-admin",
            "--no-defaults",
            "-h127.0.0.1",
            f"-P{self._port}",
            "-uroot",
            "ping",
        ]


class Sqlite:
    url, process = "", None

    def __init__(self, rig):
        self.folder = rig.folder / "data"

    def ensure_running(self):
        pass

    @contextmanager
    def down(self, *, killed=False):
        """There is no server to stop, so another program takes the file's one lock."""
        with closing(sqlite3.connect(self.folder / "costledger.sqlite3", timeout=0)) as db:

            def takes_lock():
                try:
                    return db.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError:
                    return None

            wait_until(takes_lock)
            yield


DATABASES = {"postgresql": Postgres, "mysql": MariaDb, "sqlite": Sqlite}
