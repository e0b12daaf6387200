"""Stands in for `claude` or `codex`, by the name in its first argument, and logs each run."""

import json
import os
import sys
import time
from pathlib import Path

CLAUDE = [
    *("-p", "--output-format", "json", "--tools", ""),
    *("--strict-mcp-config", "--no-session-persistence", "--safe-mode"),
]
CODEX = [
    *("exec", "--sandbox", "read-only", "--ephemeral", "--skip-git-repo-check"),
    *("--disable", "shell_tool"),
]


def main(name, *arguments):
    expected = CLAUDE if name == "claude" else CODEX
    if list(arguments[: len(expected)]) != expected or any(Path.cwd().iterdir()):
        sys.exit("error: unexpected argument, or not an empty folder")
    prompt, reply = sys.stdin.read(), os.environ["STANDIN_REPLY"]
    with Path(os.environ["STANDIN_LOG"]).open("a") as log:
        print(json.dumps({"arguments": arguments, "prompt": prompt, "pid": os.getpid()}), file=log)
    if reply == "hang":
        time.sleep(600)
    failed = reply.startswith("ERROR")
    if name == "claude":
        usage = {"input_tokens": 3, "cache_read_input_tokens": 40, "output_tokens": 7}
        print(json.dumps({"type": "result", "is_error": failed, "result": reply, "usage": usage}))
    elif failed:
        sys.exit(f"user\n{prompt}\n{reply}")
    else:
        print("Progress that is not the answer")
        Path(arguments[arguments.index("-o") + 1]).write_text(reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
