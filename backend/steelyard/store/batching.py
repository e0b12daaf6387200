"""An async client that sends the commands of concurrent callers together."""

import asyncio
from typing import Any

from redis.asyncio import Redis

_Command = tuple[tuple[Any, ...], dict[str, Any], "asyncio.Future[Any]"]


class BatchingRedis(Redis):
    """Commands that come while others are under way share the next round trip, and its fsync.

    None ever waits for company. It is not for commands that block.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._waiting: list[_Command] = []
        self._sender: asyncio.Task[None] | None = None

    async def execute_command(self, *arguments: Any, **options: Any) -> Any:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((arguments, options, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return await answer

    async def _send_all(self) -> None:
        while self._waiting:
            commands, self._waiting = self._waiting, []
            for (_, _, answer), reply in zip(commands, await self._send(commands), strict=True):
                if answer.cancelled():
                    continue
                if isinstance(reply, Exception):
                    answer.set_exception(reply)
                else:
                    answer.set_result(reply)

    async def _send(self, commands: list[_Command]) -> list[Any]:
        batch = self.pipeline(transaction=False)
        for arguments, options, _ in commands:
            batch.execute_command(*arguments, **options)
        try:
            return await batch.execute(raise_on_error=False)
        except Exception as error:  # noqa: BLE001 - it is raised to each caller
            return [error] * len(commands)
