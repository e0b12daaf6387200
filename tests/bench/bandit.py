"""A review of 100,000 lines of Python with no model, cold and again, against Bandit."""

import argparse
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from tests.bench.terminal import STEELYARD, build, gather, measure, scratch_home


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    library = Path(sysconfig.get_path("stdlib"))
    parser.add_argument("folders", nargs="*", type=Path, default=[library])
    parser.add_argument("--bandit", default="bandit", help="the program to compare with")
    parser.add_argument("--lines", type=int, default=100_000)
    arguments = parser.parse_args()
    program = shutil.which(arguments.bandit) or sys.exit("Install bandit, or give --bandit PATH.")
    with scratch_home() as (scratch, env):
        folder = scratch / "project"
        lines = build(folder, gather(arguments.folders, arguments.lines))
        review = [STEELYARD, "review", "--format", "json"]
        cold, warm = measure(review, folder, env), measure(review, folder, env)
        peer = measure([program, "-q", "-r", "-f", "json", "--exit-zero", "."], folder, env)
    cores = os.cpu_count()
    print(f"{lines:,} lines on {cores} cores")
    print(f"Bandit            {peer}")
    print(f"Steelyard, cold   {cold}  {peer.seconds / cold.seconds:.1f} times as fast (target 3)")
    print(f"Steelyard, again  {warm}  {cold.seconds / warm.seconds:.1f} times as fast (target 5)")
    print(f"Memory of all its processes: at most {cold.megabytes * cores:.0f} MB (target 1,000)")


if __name__ == "__main__":
    main()
