"""The worker that `steelyard serve` runs beside itself."""

import logging
import os
import subprocess
import sys

from steelyard.domain.settings import Settings

_log = logging.getLogger(__name__)


class OwnWorker:
    def __init__(self, settings: Settings) -> None:
        self._environment = settings.environment
        self._process = self._start()

    def replace_if_killed(self) -> None:
        """One that ended by itself has said why, and would do so again."""
        if (self._process.poll() or 0) < 0:
            _log.warning("replacing the worker", extra={"exit_code": self._process.returncode})
            self._process = self._start()

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "steelyard_worker", "--parent", str(os.getpid())],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            # Ctrl+C is for the server, which stops its worker after its last request.
            start_new_session=True,
        )
