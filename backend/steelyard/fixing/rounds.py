"""`--auto`: reviews what was fixed, and fixes again, until nothing new appears."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from steelyard.domain.findings import Finding
from steelyard.domain.fix_runs import Fate
from steelyard.domain.settings import Settings
from steelyard.domain.sources import SourceFile
from steelyard.fixing.choosing import Choice, take
from steelyard.fixing.codebase import Codebase
from steelyard.fixing.locating import locate
from steelyard.fixing.mender import Mender
from steelyard.fixing.tasks import Setback, Task
from steelyard.review.pipeline import examine
from steelyard.store.connection import Store
from steelyard.workspace.hunks import follow, new_spans

_RECURRED = "Its fix was applied, and the next review raised it again."


@dataclass
class Rounds:
    store: Store
    settings: Settings
    codebase: Codebase
    mender: Mender
    choice: Choice

    def run(self) -> None:
        """The rounds after the first. Only files that the last one changed are read again."""
        mender, tracker = self.mender, self.mender.tracker
        reviewed = {file.path: file for file in self.choice.reviewed.values()}
        left = list(self._passed_over(reviewed))
        last = self.codebase.texts
        for number in range(2, self.settings.fix.max_rounds + 1):
            paths = [path for path, text in mender.texts.items() if text != last[path]]
            if not paths:
                return
            last = mender.texts
            tracker.enter("review", f"Round {number}: reviewing what changed")
            files = [self._narrowed(path, reviewed.get(path)) for path in paths]
            review = examine(self.store, self.settings, self.codebase.snapshot_of(files))
            for sentence in review.missing:
                tracker.miss(sentence)
            left += [task for task, fate in mender.fates.items() if fate is not Fate.FIXED]
            taken = take(review.findings, self.settings.fix, auto=True)
            mender.rules.prepare({path: last[path] for path in paths})
            tasks = [self._task(f, number) for f in taken if not self._match(f, left)]
            if not tasks:
                return
            tracker.update(rounds=number)
            mender.mend(tasks)
        if mender.texts != last:
            tracker.note("It stopped at the last round, whose fixes were not reviewed again.")

    def _passed_over(self, reviewed: dict[str, SourceFile]) -> Iterable[Task]:
        """A fix beside one of these gives it a new id, and it must still be left alone."""
        for finding in self.choice.left:
            file = self.codebase.snapshot.by_path.get(finding.path)
            then = reviewed.get(finding.path)
            if file and (span := locate(finding, then, file)):
                yield Task(finding, file.text, span, None)

    def _narrowed(self, path: str, reviewed: SourceFile | None) -> SourceFile:
        """A review of a diff goes on being about the lines of that diff, and the fixes."""
        text = self.mender.texts[path]
        file = self.codebase.file(path, text)
        if reviewed is None or reviewed.changed is None:
            return file
        kept = filter(None, (follow(span, reviewed.text, text) for span in reviewed.changed))
        written = [(a, b) for a, b in new_spans(self.codebase.texts[path], text) if a <= b]
        return file.model_copy(update={"changed": sorted([*kept, *written])})

    def _match(self, finding: Finding, tasks: Sequence[Task]) -> Task | None:
        """The earlier task that is about the same problem."""
        for task in tasks:
            if (task.path, task.finding.category) == (finding.path, finding.category):
                span = task.span_in(self.mender.texts[task.path])
                if span and span[0] <= finding.end_line and finding.line <= span[1]:
                    return task
        return None

    def _task(self, finding: Finding, number: int) -> Task:
        text, span = self.mender.texts[finding.path], (finding.line, finding.end_line)
        task = Task(
            finding, text, span, self.mender.rules.witness(finding, text, span), round=number
        )
        edits = {edit.task: edit for edit in reversed(self.mender.landed)}
        if earlier := self._match(finding, list(edits)):
            task.setback = Setback(task, Fate.REJECTED, _RECURRED, edits[earlier])
        return task
