"""A finished run's record: what changed, what the tests say of each fix, and the score."""

from collections import Counter

from steelyard.domain.fix_runs import ChangedFile, Fate, FixRun
from steelyard.fixing.codebase import Codebase
from steelyard.fixing.judge import Approval
from steelyard.fixing.mender import Mender
from steelyard.fixing.results import exposes_secret
from steelyard.workspace.applying import Changes
from steelyard.workspace.hunks import hunks_of

# No fix was tried for these, so they say nothing of the fixes' quality.
_UNSCORED = (Fate.GONE, Fate.DECLINED, Fate.NEEDS_MODEL)


def close_run(codebase: Codebase, mender: Mender, changes: Changes) -> FixRun:
    tracker, before, after = mender.tracker, codebase.texts, mender.texts
    approvals = {edit.task: mender.judge.approvals[edit] for edit in mender.landed}
    proofs = {path: mender.gate.reading(after, path).proof for path in changes}
    scores = []
    for task, fate in mender.fates.items():
        if fate is Fate.FIXED and task.path in proofs:
            tracker.report(task.finding, tests=proofs[task.path])
            scores.append(approvals.get(task, Approval("")).score_given(proofs[task.path]))
        elif fate not in _UNSCORED:
            scores.append(0)
    for path in changes:
        if exposes_secret(path, *changes[path]):
            tracker.note(
                f"The patch changes a line of {path} that holds a secret: keep it private."
            )
    run = tracker.run
    return run.model_copy(
        update={
            "status": "incomplete" if run.missing else "complete",
            "stage": None,
            "tests": mender.gate.report(after),
            "score": round(sum(scores) / len(scores), 1) if scores else None,
            "summary": _summary(run),
            "files": [_counted(path, before[path], after[path]) for path in changes],
            "diff": "".join(tracker.diff(path, before[path], after[path]) for path in changes),
        }
    )


def _counted(path: str, before: str, after: str) -> ChangedFile:
    hunks = hunks_of(before, after)
    added, removed = sum(len(h.lines) for h in hunks), sum(h.end - h.start for h in hunks)
    return ChangedFile(path=path, added=added, removed=removed)


def _summary(run: FixRun) -> str:
    if not run.outcomes:
        return "Nothing to fix."
    counts = Counter(outcome.fate for outcome in run.outcomes)
    total = len(run.outcomes)
    others = [
        f"{fate.label}: {counts[fate]}" for fate in Fate if counts[fate] and fate is not Fate.FIXED
    ]
    rest = f" ({', '.join(others)})" if others else ""
    return f"Fixed {counts[Fate.FIXED]} of {total} finding{'s' * (total != 1)}{rest}."
