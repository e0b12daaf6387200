"""Opens the store: the embedded server, or the one that the settings name."""

import socket
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from redis import (
    BusyLoadingError,
    ConnectionPool,
    Redis,
    RedisError,
    UnixDomainSocketConnection,
)

from steelyard.domain.errors import StoreUnavailableError, UsageError
from steelyard.domain.settings import Settings
from steelyard.domain.settings.store import StoreSettings
from steelyard.store.embedded import EmbeddedServer

STORE_FAILURES = (RedisError, StoreUnavailableError)
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Store:
    redis: Redis
    binary: Redis  # answers in bytes, for RQ and for compressed values
    url: str
    settings: StoreSettings
    embedded: EmbeddedServer | None

    def key(self, *parts: str) -> str:
        return ":".join((self.settings.prefix, *parts))

    def close(self) -> None:
        self.redis.connection_pool.disconnect()
        self.binary.connection_pool.disconnect()


class _EmbeddedConnection(UnixDomainSocketConnection):
    """Starts the server when it finds none, so a long-running process outlives a crash."""

    def __init__(self, server: EmbeddedServer, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._server = server

    def _connect(self) -> socket.socket:
        if not self._server.is_listening():
            self._server.start()
        connected: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
        return connected


def connect(settings: Settings) -> Store:
    """Makes the clients without a word to the server, which may be down for now."""
    embedded = None if settings.store.url else EmbeddedServer(settings)
    url = f"unix://{quote(str(embedded.socket))}" if embedded else str(settings.store.url)
    options: dict[str, Any] = {"socket_connect_timeout": 3, "max_connections": 10_000}
    try:
        pools = [ConnectionPool.from_url(url, decode_responses=d, **options) for d in (True, False)]
    except ValueError as error:
        raise UsageError(f"STEELYARD_REDIS_URL is not a Redis address: {error}") from error
    if embedded:
        for pool in pools:
            pool.connection_class = _EmbeddedConnection
            pool.connection_kwargs["server"] = embedded
    text, binary = (Redis(connection_pool=pool) for pool in pools)
    return Store(text, binary, url, settings.store, embedded)


def open_store(settings: Settings) -> Store:
    store = connect(settings)
    while True:
        try:
            check_format(store)
        except BusyLoadingError:
            time.sleep(0.02)
        except RedisError as error:
            remedy = "" if store.embedded else " Check STEELYARD_REDIS_URL and that server."
            raise StoreUnavailableError(f"The store cannot be used: {error}{remedy}") from error
        else:
            return store


def check_format(store: Store) -> None:
    key = store.key("format")
    version = store.redis.get(key)
    if version is None:
        store.redis.set(key, FORMAT_VERSION, nx=True)
    elif int(version) > FORMAT_VERSION:
        raise UsageError(
            f"The store has format {int(version)}, and this Steelyard reads up to "
            f"{FORMAT_VERSION}. Upgrade Steelyard; nothing was changed."
        )
