"""`steelyard serve` and `steelyard stop`."""

from pathlib import Path
from typing import Annotated

import typer

from steelyard.cli.options import EnvFile, say, settings_for

app = typer.Typer()


@app.command()
def serve(
    roots: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[ROOT]...", help="Folders that the page may open. Default: the current one."
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs tokens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(ge=0, le=65_535, help="0 picks a free one.")] = 8000,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave jobs to `steelyard-worker`.")
    ] = False,
    env_file: EnvFile = None,
) -> None:
    """Serve the page and the API, with a worker.

    \b
    Examples:
      steelyard serve ~/code
      steelyard serve --host 0.0.0.0 --no-worker
    """
    from steelyard.api import serving
    from steelyard.domain.errors import NotFoundError

    folders = [root.resolve() for root in roots or [Path.cwd()]]
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise NotFoundError(f"{missing[0]} is not a folder.")

    def announce(address: str) -> None:
        typer.echo(f"Steelyard is at {address}")
        say("Ctrl+C stops it.")

    settings = settings_for(None, env_file=env_file)
    serving.serve(settings, folders, host, port, with_worker=not no_worker, announce=announce)


@app.command()
def stop() -> None:
    """Stop the embedded store now. Its data stays, and the next command starts it again."""
    from steelyard.store.embedded import stop_server

    stopped = stop_server(settings_for(None))
    typer.echo("Stopped the embedded store." if stopped else "The embedded store is not running.")
