"""Folders that can run out of space while the machine's own disk does not."""

import errno
import os
import resource
import subprocess
import threading
from contextlib import contextmanager, suppress

DISK_MB = 768
TOP_UP_SECONDS = 0.02


def make_disk(rig, name):
    """A tmpfs if this user may mount one, and otherwise a plain folder."""
    (folder := rig.folder / name).mkdir(mode=0o700)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m,mode=700", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode == 0:
        rig.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
    return folder


def can_be_full(folder, writer_pids):
    """Limits of another user's processes, such as PostgreSQL's under root, may be out of reach."""
    try:
        return folder.is_mount() or bool(resource.prlimit(writer_pids()[0], resource.RLIMIT_FSIZE))
    except PermissionError:
        return False


def full(folder, writer_pids):
    return _filled(folder) if folder.is_mount() else _forbidden_to_write(writer_pids)


@contextmanager
def _filled(tmpfs):
    """It is kept full, as by a runaway log that takes whatever others free."""
    filler, done = tmpfs / "filler", threading.Event()

    def keep_full():
        while not done.wait(TOP_UP_SECONDS):
            _take_free_space(file)

    with filler.open("wb") as file:
        _take_free_space(file)
        (topping_up := threading.Thread(target=keep_full)).start()
        try:
            yield
        finally:
            done.set()
            topping_up.join()
            filler.unlink()


def _take_free_space(file):
    descriptor, share = file.fileno(), 1
    while (disk := os.fstatvfs(descriptor)).f_bavail:
        size = max(disk.f_bavail // share, 1) * disk.f_frsize
        try:
            os.posix_fallocate(descriptor, os.fstat(descriptor).st_size, size)
        except OSError as error:  # Another writer has just taken some of it.
            if error.errno != errno.ENOSPC:
                raise
            share *= 2


@contextmanager
def _forbidden_to_write(pids):
    """Harsher than a full disk: these processes can write to no file, not even their log."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def set_limit(soft):
        for pid in pids():
            with suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (soft, usual[1]))

    set_limit(0)
    try:
        yield
    finally:
        set_limit(usual[0])
