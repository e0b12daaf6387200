"""What a review or a scan would do, as text."""

from collections.abc import Sequence

from steelyard.domain.review_plan import ReviewPlan
from steelyard.domain.scans import Unit
from steelyard.domain.sources import Snapshot
from steelyard.reports.plain_text import counted, one_line, table


def describe_plan(plan: ReviewPlan, snapshot: Snapshot) -> str:
    lines = [
        one_line(f"Batch {number} ({batch.tokens:,} tokens): {', '.join(batch.paths)}")
        for number, batch in enumerate(plan.batches, 1)
    ]
    lines += [one_line(f"Skipped {f.path}: {f.reason}") for f in (*snapshot.skipped, *plan.skipped)]
    rows = [
        (
            *(reviewer.name, ", ".join(reviewer.models)),
            *(f"{n:,}" for n in (reviewer.calls, reviewer.cached_calls, reviewer.input_tokens)),
            reviewer.note or "",
        )
        for reviewer in plan.reviewers
    ]
    if rows:
        lines += [
            "",
            *table([("Reviewer", "Model", "Calls", "Cached", "Tokens in", ""), *rows]),
            "",
        ]
    budget = f" The budget is {plan.token_budget:,}." if plan.token_budget else ""
    files, calls = counted(len(snapshot.files), "file"), counted(plan.calls, "model call")
    tokens = f"{plan.input_tokens:,} tokens in and {plan.output_tokens:,} out"
    lines.append(f"{files} would take about {calls}, {tokens}.{budget} Nothing was sent.")
    return "\n".join(lines) + "\n"


def describe_units(units: Sequence[Unit]) -> str:
    rows = [
        (unit.name, *(f"{n:,}" for n in (len(unit.paths), unit.lines, unit.branches, unit.changes)))
        for unit in units
    ]
    headings = ("Unit", "Files", "Lines", "Branches", "Recent changes")
    total = f"{counted(len(units), 'unit')}, {counted(sum(u.lines for u in units), 'line')}."
    return "\n".join([*table([headings, *rows]), total]) + "\n"
