"""`steelyard token`: who may use a team's server."""

from typing import Annotated, Literal

import typer

from steelyard.cli.options import say, settings_for

app = typer.Typer(name="token", help="Create, list and revoke access tokens.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="Verdicts carry this name.")]


@app.command()
def create(
    name: Name,
    role: Annotated[
        Literal["viewer", "reviewer", "admin"],
        typer.Option(help="A viewer reads; a reviewer also reviews, judges and asks for patches."),
    ] = "reviewer",
) -> None:
    """Print a new token. Only an admin runs tests, applies patches and resets trust."""
    from steelyard.domain.access import Role
    from steelyard.store.connection import open_store
    from steelyard.store.tokens import create_token

    typer.echo(create_token(open_store(settings_for(None)), name, Role(role)))
    say(f"That is the token of {name}, as {role}. It cannot be shown again.")


@app.command("list")
def list_all() -> None:
    """List each token's name, role and day of creation."""
    from steelyard.store.connection import open_store
    from steelyard.store.tokens import list_tokens

    tokens = list_tokens(open_store(settings_for(None)))
    width = max((len(token.person) for token in tokens), default=0)
    for token in tokens:
        typer.echo(f"{token.person:<{width}}  {token.role:<8}  {token.created_at:%Y-%m-%d}")
    if not tokens:
        say("There are no tokens. `steelyard token create NAME` makes one.")


@app.command()
def revoke(name: Name) -> None:
    """End a token at once, in browsers too. Its verdicts stay."""
    from steelyard.store.connection import open_store
    from steelyard.store.tokens import revoke_token

    revoke_token(open_store(settings_for(None)), name)
    typer.echo(f"Revoked the token of {name}.")
