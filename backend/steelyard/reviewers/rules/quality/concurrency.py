"""Async code that blocks, or that nothing waits for."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from steelyard.domain.findings import Severity
from steelyard.reviewers.rules.examples import go, js
from steelyard.reviewers.rules.parts import (
    callee_of,
    enclosing_function,
    is_async,
    statements_of,
)
from steelyard.reviewers.rules.rule import Match, Rule, at
from steelyard.syntax.parsing import SCRIPTS, ParsedFile, ancestors, text_of
from steelyard.syntax.symbols import definitions

_BLOCKING = re.compile(
    r"\b((read|write|append|copy)File|readdir|exec(File)?|spawn|pbkdf2|scrypt|hash|compare"
    r"|gzip|gunzip|deflate|inflate)Sync$"
)
_RUNS_ALONE = re.compile(r"(^|/)(scripts?|bin|tools|build|bench\w*|cli)[/.]")


@Rule(
    id="blocking-call",
    category="async-pitfall",
    severity=Severity.MEDIUM,
    message="A blocking call in an async function",
    explanation="While it waits, the event loop serves nobody else. Await the call's promise form.",
    languages=SCRIPTS,
    bad=[js("async function load() { return fs.readFileSync('a'); }\n")],
    good=[
        js("const settings = fs.readFileSync('a');\n"),
        js("async function build() { execSync('make'); }\n", path="scripts/build.js"),
    ],
)
def blocking_call(parsed: ParsedFile) -> Iterator[Match]:
    if (
        b"Sync" not in parsed.source
        or parsed.source[:2] == b"#!"
        or _RUNS_ALONE.search(parsed.path)
    ):
        return
    for call in parsed.nodes("call_expression"):
        if (name := _BLOCKING.search(callee_of(call))) and is_async(enclosing_function(call)):
            yield at(call, f"`{name[0]}` blocks the event loop in an async function")


@Rule(
    id="unawaited-promise",
    category="async-pitfall",
    severity=Severity.MEDIUM,
    message="Nothing waits for this promise",
    explanation="The code that follows runs before the work is done, a condition sees a promise "
    "and so is always true, and a failure becomes an unhandled rejection.",
    languages=SCRIPTS,
    bad=[
        js("items.forEach(async (item) => { await save(item); });\n"),
        js("async function allowed() {}\nif (allowed()) open();\n"),
        js("async function save() {}\nasync function close() { save(); }\n"),
        js("const save = async () => {};\nconst close = async () => { save(); };\n"),
        js("class Cart { async save() {} async close() { this.save(); } }\n"),
    ],
    good=[
        js("await Promise.all(items.map(async (item) => save(item)));\n"),
        js("async function main() {}\nmain();\n"),
    ],
)
def unawaited_promise(parsed: ParsedFile) -> Iterator[Match]:
    if b"async" not in parsed.source:
        return
    declared = {
        (f"this.{name}" if node.type == "method_definition" else name, is_async(node))
        for name, node in definitions(parsed)
    }
    promising = {name for name, waits in declared if waits and (name, False) not in declared}
    for call in parsed.nodes("call_expression"):
        callee, arguments = callee_of(call), statements_of(call.child_by_field_name("arguments"))
        if callee.endswith((".forEach", ".filter")) and arguments and is_async(arguments[0]):
            yield at(call, f"`{callee.rpartition('.')[2]}` does not wait for an async callback")
        elif callee in promising and (holder := call.parent):
            dropped = holder.type == "expression_statement" and is_async(enclosing_function(call))
            if dropped or _is_tested(call):
                yield at(call, f"`{callee}` is async, and its promise is not awaited")


def _is_tested(call: Node) -> bool:
    wrappers = ("parenthesized_expression", "unary_expression")
    outer = next(node for node in ancestors(call) if node.type not in wrappers)
    return outer.type in {"if_statement", "while_statement"}


@Rule(
    id="late-wait-group",
    category="race-condition",
    severity=Severity.MEDIUM,
    message="A wait group is counted up inside the goroutine",
    explanation="Wait may run first, see nothing to wait for, and return. Call Add before `go`.",
    languages=("go",),
    bad=[go("func Run() {\n\tgo func() {\n\t\twg.Add(1)\n\t\tdefer wg.Done()\n\t}()\n}\n")],
    good=[go("func Run() {\n\twg.Add(1)\n\tgo func() {\n\t\tdefer wg.Done()\n\t}()\n}\n")],
)
def late_wait_group(parsed: ParsedFile) -> Iterator[Match]:
    for statement in parsed.nodes("go_statement"):
        if re.match(r"go func\(.*\{\s*([\w.]+)\.Add\(1\)\s*defer \1\.Done", text_of(statement)):
            yield at(statement)
