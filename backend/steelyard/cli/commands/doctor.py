"""`steelyard doctor`."""

import typer

from steelyard.cli.options import EnvFile, ExitCode

app = typer.Typer()


@app.command()
def doctor(env_file: EnvFile = None) -> None:
    """Check the configuration, store, worker and models, and say how to mend each.

    Each named model is asked one short question. It exits with 2 if the configuration is wrong,
    and with 3 if the store or a model cannot be used.
    """
    from steelyard.cli.checks import run_checks
    from steelyard.reports.plain_text import printable

    failed = set()
    for check in run_checks(env_file):
        typer.echo(f"{check.state:<8} {check.subject:<14} {printable(check.detail)}")
        if check.state == "failed":
            failed.add(check.subject)
    if failed:
        raise typer.Exit(ExitCode.USAGE if "configuration" in failed else ExitCode.INCOMPLETE)
