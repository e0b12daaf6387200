"""Lists the benchmarks, or runs one: `./dev.sh bench NAME [ARGUMENT…]`."""

import ast
import os
import sys
from pathlib import Path


def benchmarks():
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        text = path.read_text()
        if '__name__ == "__main__"' in text:
            yield path.stem, ast.get_docstring(ast.parse(text)).partition("\n")[0]


def main():
    known = dict(benchmarks())
    name, *arguments = sys.argv[1:] or [None]
    if name in known:
        os.execv(sys.executable, [sys.executable, "-m", f"tests.bench.{name}", *arguments])
    print("./dev.sh bench NAME [--help]\n")
    for known_name, purpose in known.items():
        print(f"  {known_name:<18}{purpose}")
    return 2 if name else 0


sys.exit(main())
