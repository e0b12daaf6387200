"""Each reviewer's progress, on standard error."""

import sys
import threading
from types import TracebackType
from typing import TYPE_CHECKING, Self

from steelyard.cli.options import say
from steelyard.cli.output import wants_colour
from steelyard.domain.events import DebateTurn, ReviewerProgress, ReviewEvent
from steelyard.reports.plain_text import one_line

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

# Most reviews without a model end sooner, and need not pay for importing rich.
_LIVE_AFTER_SECONDS = 0.4
_COLOURS = {"running": "cyan", "ok": "green", "failed": "red", "skipped": "dim"}


class Progress:
    """A live table in a terminal. Elsewhere a line as each reviewer ends, if `lines`."""

    def __init__(self, *, quiet: bool, lines: bool):
        animated = not quiet and sys.stderr.isatty() and wants_colour(sys.stderr)
        self._lines = lines and not (quiet or animated)
        self._timer = threading.Timer(_LIVE_AFTER_SECONDS, self._go_live) if animated else None
        self._live: Live | None = None
        self._reviewers: dict[str, ReviewerProgress] = {}
        self._last_turn = ""

    def __enter__(self) -> Self:
        if self._timer:
            self._timer.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if self._live:
            self._live.stop()

    def __call__(self, event: ReviewEvent) -> None:
        if isinstance(event, DebateTurn):
            self._last_turn = one_line(f"{event.speaker}: {event.text}")
        elif isinstance(event, ReviewerProgress):
            earlier = self._reviewers.get(event.reviewer)
            self._reviewers[event.reviewer] = event
            ended = event.state != "running" and event.state != (earlier and earlier.state)
            if ended and self._lines:
                say(f"{one_line(event.reviewer)}: {event.state}")

    def _go_live(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._live = Live(
            get_renderable=self._draw,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=True,
        )
        self._live.start(refresh=True)

    def _draw(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        rows = Table.grid(padding=(0, 2))
        for name, state in list(self._reviewers.items()):
            running = state.state == "running"
            done, total = (state.done, state.total or None) if running else (1, 1)
            word = f"{done}/{total}" if running and total else state.state
            bar = ProgressBar(total, done, width=24, finished_style=_COLOURS[state.state])
            rows.add_row(Text(one_line(name)), bar, Text(word, _COLOURS[state.state]))
        said = Text(self._last_turn or "Reviewing…", "dim", no_wrap=True, overflow="ellipsis")
        return Group(rows, said)
