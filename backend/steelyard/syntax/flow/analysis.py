"""Chooses the functions that can matter, and runs the analysis from each."""

from collections.abc import Callable, Collection
from typing import Any

from steelyard.syntax.flow import calls, code, control, operations, reading, writing
from steelyard.syntax.flow.frames import Closure, Frame, Observer, Run
from steelyard.syntax.flow.invoking import meets_requests, summarize
from steelyard.syntax.flow.linking import load_module
from steelyard.syntax.flow.model import Model
from steelyard.syntax.flow.project import Project
from steelyard.syntax.flow.values import Value, literal
from steelyard.syntax.parsing import ParsedFile

CALLS_FOLLOWED_FROM_ONE_FUNCTION = 300

_EVALUATORS: dict[type[code.Code], Callable[[Frame, Any], Value]] = {
    code.Literal: lambda _, step: literal(step.value),
    code.Name: reading.read_name,
    code.Imported: reading.read_import,
    code.Member: reading.read_member,
    code.Collection: writing.collect,
    code.Assign: writing.assign,
    code.Function: writing.define_function,
    code.Class: writing.define_class,
    code.Call: calls.call,
    code.Operation: operations.operate,
    code.Block: control.run_block,
    code.Branch: control.run_branch,
    code.Loop: control.run_loop,
    code.Try: control.run_try,
    code.Leave: control.leave,
}


def analyse_alone(model: Model, file: ParsedFile, observer: Observer) -> list[int]:
    """Analyses what needs no other file, and gives the offsets of the functions that do."""
    triggered = observer.triggers.occur_in(file.source)
    if not triggered and not model.web_file_words.occur_in(file.source):
        return []
    run = start(Project(model, [file]), observer)
    waiting = []
    for closure in load_module(run, file.path).defined:
        run.reached_out = meets_requests(closure)
        if not run.reached_out and triggered and observer.triggers.occur_in(closure.source):
            _analyse(run, closure)
        if run.reached_out:
            waiting.append(closure.function.node.start_byte)
    return waiting


def analyse_together(run: Run, path: str, offsets: Collection[int]) -> None:
    for closure in load_module(run, path).defined:
        if closure.function.node.start_byte in offsets:
            _analyse(run, closure)


def start(project: Project, observer: Observer) -> Run:
    return Run(project, observer, _EVALUATORS, budget=CALLS_FOLLOWED_FROM_ONE_FUNCTION)


def _analyse(run: Run, closure: Closure) -> None:
    run.budget = CALLS_FOLLOWED_FROM_ONE_FUNCTION
    # A run made on behalf of a caller had less depth left than this one has.
    if closure.summary is not None and closure.summary.depth > 1:
        closure.summary = None
    summarize(closure, closure.scope)
