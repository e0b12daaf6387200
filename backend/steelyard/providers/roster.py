"""The models of one review or fix run, by role."""

from threading import Lock
from typing import Self

from steelyard.domain.panel import Usage
from steelyard.domain.settings import Settings
from steelyard.providers.ledger import Ledger
from steelyard.providers.line import Line
from steelyard.providers.model import Model
from steelyard.providers.switchboard import CANCELLED, Switchboard
from steelyard.providers.targets import Target, targets_for
from steelyard.telemetry.otlp import export_traces


class Roster:
    """Safe to share between threads. Leaving it cancels whatever is still in flight."""

    def __init__(self, settings: Settings, spent: Usage | None = None) -> None:
        export_traces(settings.server)
        self._settings = settings
        self.ledger = Ledger(settings.models.token_budget, spent or Usage())
        self._switchboard = Switchboard()
        self._lines: dict[tuple[str, str | None], Line] = {}
        self._lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def for_role(self, role: str) -> Model | None:
        targets = targets_for(self._settings, role)
        return self.model(role, targets[0]) if targets else None

    def model(self, role: str, target: Target) -> Model:
        restater = None
        if "restater" in self._settings.models.roles:
            restater = self._line(targets_for(self._settings, "restater")[0])
        return Model(role, self._line(target), restater)

    def usage(self, role: str) -> Usage:
        return self.ledger.usage(role)

    def cancel(self) -> None:
        with self._lock:
            for line in self._lines.values():
                line.stop(CANCELLED)
        self._switchboard.close()

    def _line(self, target: Target) -> Line:
        target.require_key()
        key = (target.identity, target.key)
        with self._lock:
            if key not in self._lines:
                self._lines[key] = Line(target, self._switchboard, self.ledger)
            return self._lines[key]
