"""`steelyard eval`: measures the product against labelled data."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from steelyard.cli import options
from steelyard.cli.commands._detect import detect
from steelyard.cli.options import flag, valued

app = typer.Typer(name="eval", help="Measure learning and detection.", no_args_is_help=True)
app.command()(detect)


@app.command(
    epilog="\b\nExample:\n  steelyard trust export -o ours.jsonl\n"
    "  steelyard eval replay ours.jsonl --report replay.html"
)
def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Labelled findings, one a line.")],
    scores: Annotated[
        Path | None, valued("--scores", "OUT", "Write each finding's score, group and fold here.")
    ] = None,
    report: Annotated[
        Path | None, valued("--report", "FILE", "Write an HTML report with a learning curve.")
    ] = None,
    shuffle: Annotated[
        bool, flag("--shuffle-labels", "A control: with shuffled labels, AUC must be near 0.5.")
    ] = False,
    form: Annotated[Literal["text", "json"], flag("--format", "How to print it.")] = "text",
    mlflow: Annotated[bool, flag("--mlflow", "Log the figures to MLflow.")] = False,
    env_file: options.EnvFile = None,
) -> None:
    """Replay labelled findings under every policy. Stored trust is not touched."""
    from steelyard.cli.output import write
    from steelyard.domain.errors import UsageError
    from steelyard.evaluation import replay as replaying
    from steelyard.evaluation import replay_report
    from steelyard.evaluation.replay_figures import measure
    from steelyard.evaluation.replay_rows import read_rows, with_shuffled_labels
    from steelyard.telemetry.experiments import log_run, require_mlflow

    paths = [path.resolve() for path in (file, scores, report) if path]
    if len(set(paths)) < len(paths) or any(path.is_dir() for path in paths):
        raise UsageError("FILE, --scores and --report each need a file of their own.")
    if mlflow:
        require_mlflow()
    settings = options.settings_for(None, env_file=env_file).trust
    rows = read_rows(file)
    runs = replaying.replay(with_shuffled_labels(rows) if shuffle else rows, settings)
    figures = measure(runs)
    if scores:
        write(scores, replay_report.as_scores(runs[replaying.DEFAULT]))
    if report:
        write(report, replay_report.as_html(figures, file.name))
    text = figures.model_dump_json(indent=2) if form == "json" else None
    typer.echo(text or replay_report.as_text(figures))
    if mlflow:
        parameters = {"file": file.name, "shuffled": shuffle, **settings.model_dump()}
        log_run(f"replay {file.name}", parameters, replay_report.as_metrics(figures))
