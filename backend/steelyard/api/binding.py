"""Where the server listens, and whom it serves there."""

import errno
import os
import socket

from steelyard.api.origins import is_loopback
from steelyard.domain.errors import UsageError
from steelyard.domain.settings import Folders, Settings
from steelyard.store.connection import Store
from steelyard.store.tokens import list_tokens, new_secret


def is_for_a_team(host: str, settings: Settings) -> bool:
    return bool(settings.server.names) or not is_loopback(host)


def require_tokens(store: Store, host: str) -> None:
    if not list_tokens(store):
        raise UsageError(
            f"Others could reach a server on {host}, and there is no token to tell them apart. "
            "Make one first: steelyard token create NAME --role admin"
        )


def owner_secret(folders: Folders) -> str:
    """The token of this machine's user. It lasts, so an open page outlives a restart."""
    folders.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folders.data / "owner-token", os.O_RDWR | os.O_CREAT, 0o600)
    with os.fdopen(descriptor, "r+") as file:
        if not (secret := file.read().strip()):
            file.write(secret := new_secret())
    return secret


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UsageError(
                f"Port {port} on {host} is taken by another program. Stop that, or choose "
                f"another port: --port {port % 65_535 + 1}"
            ) from error
        raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
