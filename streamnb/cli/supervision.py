"""What a long-running process owes to the system that runs it: signals, limits and systemd's notices."""

import logging
import os
import resource
import signal
import socket
from contextlib import suppress

_OPEN_FILES = 8192
"""More than all servers use at their default limits."""
_log = logging.getLogger("streamnb")


def survive_hangups() -> None:
    """Log rotation and `reload` send SIGHUP, which by default ends a process."""
    signal.signal(
        signal.SIGHUP,
        lambda *_: _log.warning("SIGHUP was ignored: there is nothing to reload. Restart to change options"),
    )


def unwind_on_signals() -> None:
    """Have SIGTERM and SIGHUP end the process as Ctrl-C does, so that it removes its temporary files."""

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # under nohup it is not
            signal.signal(number, leave)


def raise_file_limit() -> None:
    """The soft limit is usually 1,024, for the sake of programs that use select(). This one does not."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def notify_systemd(state: str) -> None:
    """Under a unit of `Type=notify`, send a state such as READY=1."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
