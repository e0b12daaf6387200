"""The `steelyard-worker` command."""

import argparse
import os
from pathlib import Path

from steelyard.config.loading import load_settings
from steelyard.domain.errors import UsageError
from steelyard.store.connection import connect
from steelyard.store.queues import rq_prefix
from steelyard.telemetry.logs import configure_logs


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="steelyard-worker",
        description="Learns from verdicts, and does the reviews and fix runs that are queued in "
        "the store. Any number of machines can run one.",
    )
    parser.add_argument("--env-file", type=Path, help="read keys and settings from this file")
    parser.add_argument("--parent", type=int, metavar="PID", help="stop when this parent has gone")
    options = parser.parse_args()
    try:
        settings = load_settings(env_file=options.env_file)
        configure_logs(settings.server)
        # Jobs load the settings of their own repositories. RQ reads its prefix when imported.
        os.environ.update(settings.environment, RQ_KEY_PREFIX=rq_prefix(connect(settings)))
        from steelyard_worker.supervisor import Supervisor

        Supervisor(settings, options.parent).run()
    except UsageError as error:
        parser.exit(2, f"error: {error}\n")
