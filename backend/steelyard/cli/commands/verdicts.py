"""`steelyard accept`, `reject` and `undo`."""

from typing import Annotated, Literal

import typer

from steelyard.cli import options
from steelyard.cli.options import flag, valued

app = typer.Typer()

Ids = Annotated[list[str], typer.Argument(metavar="ID…", help="Findings, as a review prints them.")]
Group = Annotated[bool, flag("--group", "Also take the nits that are folded beneath each.")]
Rating = Annotated[
    int | None,
    typer.Option(metavar="1-5", ge=1, le=5, help="How strongly you mean it; 3 is usual."),
]


@app.command()
def accept(
    ids: Ids,
    group: Group = False,
    rating: Rating = None,
    env_file: options.EnvFile = None,
    server: options.Server = None,
) -> None:
    """Accept findings: they are right, and worth fixing."""
    from steelyard.cli.judging import Judging
    from steelyard.domain.verdicts import Verdict

    Judging(env_file, server).give(ids, Verdict(accepted=True, rating=rating), group=group)


@app.command(
    epilog='\b\nExample:\n  steelyard reject 3f2a9c01b7de --reason unwanted --note "We use asserts"'
)
def reject(
    ids: Ids,
    reason: Annotated[
        Literal["wrong", "unwanted"] | None,
        flag("--reason", "Wrong counts everywhere; unwanted mostly in this repository."),
    ] = None,
    note: Annotated[
        str | None, valued("--note", "TEXT", "Becomes a lesson in this repository's prompts.")
    ] = None,
    group: Group = False,
    rating: Rating = None,
    env_file: options.EnvFile = None,
    server: options.Server = None,
) -> None:
    """Reject findings: they stay folded, and a few rejections fold their look-alikes."""
    from steelyard.cli.judging import Judging
    from steelyard.domain.errors import TooLargeError
    from steelyard.domain.verdicts import LONGEST_NOTE, Verdict
    from steelyard.reports.plain_text import printable

    if note and len(note := printable(note)) > LONGEST_NOTE:
        raise TooLargeError(f"A note has at most {LONGEST_NOTE:,} characters.")
    verdict = Verdict(accepted=False, reason=reason, note=note, rating=rating)
    Judging(env_file, server).give(ids, verdict, group=group)


@app.command()
def undo(
    ids: Ids, group: Group = False, env_file: options.EnvFile = None, server: options.Server = None
) -> None:
    """Take back your verdicts on findings, and all that they taught."""
    from steelyard.cli.judging import Judging

    Judging(env_file, server).undo(ids, group=group)
