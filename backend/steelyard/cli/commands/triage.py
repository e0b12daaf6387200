"""`steelyard triage`."""

from typing import Annotated

import typer

from steelyard.cli import options
from steelyard.cli.options import flag

app = typer.Typer()

_KEYS = """\b
Keys:
  a  accept                 r  reject
  w  reject as wrong        n  reject as unwanted, with a note for the reviewers
  s  skip                   u  undo the last step
  q  stop
  A, R, W and N also take the nits that are folded beneath the finding.
"""


@app.command(epilog=_KEYS)
def triage(
    review_id: Annotated[
        str | None, typer.Argument(metavar="REVIEW_ID", help="Default: the latest review.")
    ] = None,
    folded: Annotated[bool, flag("--folded", "Go through folded findings too.")] = False,
    env_file: options.EnvFile = None,
) -> None:
    """Accept or reject findings, one key each, then fix the accepted ones."""
    from steelyard.cli.commands.fix import fix
    from steelyard.cli.history import bring_back, sources_of
    from steelyard.cli.triage_session import Triage, read_key
    from steelyard.learning.catch_up import catch_up
    from steelyard.reports.plain_text import counted
    from steelyard.store.connection import open_store
    from steelyard.workspace.repository import find_root

    root = find_root()
    settings = options.settings_for(root, env_file=env_file)
    store = open_store(settings)
    review = bring_back(store, settings, root, review_id)
    Triage(store, review, sources_of(store, review), folded=folded).run()
    catch_up(store, settings)
    findings = bring_back(store, settings, root, review.id).findings
    if accepted := sum(finding.verdict == "accepted" for finding in findings):
        typer.echo(
            f"Make a patch for {counted(accepted, 'accepted finding')} now? [y/N] ", nl=False
        )
        agreed = read_key().lower() == "y"
        typer.echo("yes" if agreed else f"no\nLater: `steelyard fix {review.id}`.")
        if agreed:
            fix(review_id=review.id, env_file=env_file)
