"""Where reports go, and in which formats."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO, cast

from steelyard.cli.options import say
from steelyard.cli.streams import discard_output
from steelyard.domain.errors import UsageError
from steelyard.domain.reviews import Review
from steelyard.domain.scans import ScanReview
from steelyard.domain.sources import SourceFile
from steelyard.reports.formats import EXTENSIONS, Format, render
from steelyard.reports.outline import tally
from steelyard.reports.text import TextReport
from steelyard.workspace.repository import locate

STANDARD_OUTPUT = Path("-")
_BY_ENDING: dict[str, Format] = {
    ".sarif.json": "sarif",
    ".markdown": "markdown",
    ".htm": "html",
    **{extension: name for name, extension in EXTENSIONS.items()},
}


class Output:
    """Checked when it is made, so that a wrong path costs no review."""

    def __init__(self, formats: Sequence[str], files: Sequence[Path], *, folded: bool = False):
        self.targets = _pair([cast("Format", str(name)) for name in formats], files)
        self._folded = folded
        for file in self.files:
            _check_writable(file)

    @property
    def files(self) -> list[Path]:
        return [file for _, file in self.targets if file != STANDARD_OUTPUT]

    def report(self, review: Review, sources: Mapping[str, SourceFile]) -> None:
        for name, file in sorted(self.targets, key=lambda target: target[1] == STANDARD_OUTPUT):
            if name == "text" and file == STANDARD_OUTPUT:
                shown = text_report(review, sources)
                write(file, shown.render(folded=self._folded, exploring=sys.stdout.isatty()))
            else:
                write(file, render(review, name, sources=sources, folded=self._folded))
        if ("text", STANDARD_OUTPUT) not in self.targets:
            # Whoever reads only the log must still learn why the exit code is what it is.
            for line in (*review.missing, f"Review {review.id}: {tally(review)}"):
                say(line)

    def report_units(self, review: Review, sources: Mapping[str, SourceFile], folder: Path) -> None:
        """One file for each unit that a scan has reached, in each format that was asked for."""
        from steelyard.review.scan_reports import unit_review

        for unit in review.units if isinstance(review, ScanReview) else ():
            for name in dict(self.targets) if unit.status != "waiting" else ():
                stem = "(root)" + unit.name[1:] if unit.name.split("#")[0] == "." else unit.name
                file = folder / f"{stem}{EXTENSIONS[name]}"
                _check_writable(file)
                part = unit_review(review, unit)
                write(file, render(part, name, sources=sources, folded=self._folded))


def text_report(review: Review, sources: Mapping[str, SourceFile]) -> TextReport:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 100
    return TextReport(review, sources, colour=wants_colour(sys.stdout), width=max(width, 40))


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    forced = os.environ.get("FORCE_COLOR", "0") not in ("", "0")
    return forced or (stream.isatty() and os.environ.get("TERM") != "dumb")


def write(file: Path, text: str) -> None:
    """Always UTF-8, whatever the locale."""
    if file != STANDARD_OUTPUT:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        return
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # A reader such as `head` has had enough, which must not change the exit code.
        discard_output()


def _pair(formats: list[Format], files: Sequence[Path]) -> list[tuple[Format, Path]]:
    told = [_format_of(file) for file in files]
    if len(formats) == len(files) and set(formats) != set(told):
        targets = list(zip(formats, files, strict=True))
    elif formats and not set(told) <= set(formats):
        raise UsageError(
            "Give one --format for each --output, or name the files "
            f"with {', '.join(EXTENSIONS.values())}."
        )
    else:
        targets = [(name or "text", file) for name, file in zip(told, files, strict=True)]
        targets += [(name, STANDARD_OUTPUT) for name in dict.fromkeys(formats) if name not in told]
    places = [file.absolute() for _, file in targets]
    if len(set(places)) < len(places):
        raise UsageError("Two reports would go to one place. Give each an --output of its own.")
    return targets or [("text", STANDARD_OUTPUT)]


def _format_of(file: Path) -> Format | None:
    name = file.name.lower()
    return next((known for ending, known in _BY_ENDING.items() if name.endswith(ending)), None)


def _check_writable(file: Path) -> None:
    nearest = next(path for path in (file, *file.absolute().parents) if os.path.lexists(path))
    if locate(nearest) != nearest.resolve():
        raise UsageError(f"{nearest} is a symbolic link out of the tree, so nothing is written.")
    if nearest.is_dir() == (nearest == file):
        kind = "a folder" if nearest == file else "not a folder"
        raise UsageError(f"{file} cannot be written: {nearest} is {kind}.")
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"{file} cannot be written: permission denied.")
