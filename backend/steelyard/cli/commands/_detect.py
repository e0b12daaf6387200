"""`steelyard eval detect`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from steelyard.cli import options
from steelyard.cli.options import ExitCode, flag, say, valued


def detect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Vulnerabilities, one a line.")],
    apps: Annotated[
        Path, valued("--apps", "FOLDER", "Holds a checkout of each app, named as its `repo`.")
    ] = Path(),
    runs: Annotated[int, valued("--runs", "N", "Repeat, and give the range.")] = 1,
    folded: Annotated[bool, flag("--folded", "Score folded findings too.")] = False,
    form: Annotated[Literal["text", "json"], flag("--format", "How to print it.")] = "text",
    mlflow: Annotated[bool, flag("--mlflow", "Log the figures to MLflow.")] = False,
    preset: options.Preset = None,
    provider: options.Provider = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    reviewer: options.Reviewer = None,
    critic: options.Critic = None,
    token_budget: options.TokenBudget = None,
    env_file: options.EnvFile = None,
) -> None:
    """Score security findings against known vulnerabilities. Stored trust plays no part.

    \b
    Example:
      steelyard eval detect truth.jsonl --apps checkouts --runs 3 --model qwen3:8b@ollama
    """
    from steelyard.domain.errors import UsageError
    from steelyard.evaluation import detect as detecting
    from steelyard.evaluation.detect_scores import read_truth
    from steelyard.telemetry.experiments import log_run, require_mlflow

    if runs < 1:
        raise UsageError("--runs must be at least 1.")
    if mlflow:
        require_mlflow()
    overrides = {"review.preset": preset, "models.token_budget": token_budget}
    chosen = {"provider": provider, "model": model, "reviewer": reviewer, "critic": critic}
    settings = options.settings_for(None, overrides, env_file, base_url=base_url, **chosen)
    truth = read_truth(file)
    result = detecting.detect(truth, apps, settings, runs=runs, with_folded=folded, tell=say)
    typer.echo(result.model_dump_json(indent=2) if form == "json" else detecting.as_text(result))
    if mlflow:
        parameters = {"file": file.name, "runs": runs, "preset": settings.review.preset}
        metrics = {f"{name}.{end}": n for name, span in result.ranges.items() for end, n in span}
        log_run(f"detect {file.name}", {**parameters, "model": settings.models.model}, metrics)
    missing = dict.fromkeys(why for run in result.runs for why in run.missing)
    for why in missing:
        say(f"Incomplete: {why}")
    if missing:
        raise typer.Exit(ExitCode.INCOMPLETE)
