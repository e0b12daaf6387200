"""Scores a review's findings, decides which are folded, and puts the best first."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from steelyard.domain.categories import CATEGORIES
from steelyard.domain.findings import RULE_SOURCE, Finding, Severity
from steelyard.domain.settings.trust import TrustSettings
from steelyard.domain.verdicts import Standing
from steelyard.trust import guidance
from steelyard.trust.ledger import Ledger
from steelyard.trust.policy import Estimate, Likeness, Policy

# Each step of severity is worth this factor of score, so trust can outrank it.
_SEVERITY_STEP = 1.6
_MOST_EXPLORED = 5

Controls = Mapping[tuple[str, str], str]  # a target and its name, to "mute" or "pin"


@dataclass(slots=True)
class _Place:
    finding: Finding
    score: float
    why: str
    folded: bool = False
    explorable: bool = False
    exploring: bool = False
    group: str | None = None

    def order(self) -> tuple[bool, float, str, int, int]:
        finding = self.finding
        worth = self.score * _SEVERITY_STEP**finding.severity.rank
        return self.folded, -worth, finding.path, finding.line, finding.column


def rank_findings(
    ledger: Ledger,
    policy: Policy,
    settings: TrustSettings,
    repo: str,
    findings: Sequence[Finding],
    verdicts: Mapping[str, Standing],
) -> list[Finding]:
    likenesses = [Likeness.of(finding) for finding in findings]
    distinct = set(likenesses)
    worded = [finding for finding in findings if guidance.may_be_reworded(finding)]
    keys = {key for likeness in distinct for key in policy.keys_to_estimate(repo, likeness)}
    keys.update(guidance.rejections_key(repo, finding.path, finding.symbol) for finding in worded)
    ledger.preload([*keys, guidance.CONTROLS])
    estimates = {likeness: policy.estimate(repo, likeness) for likeness in distinct}
    controls: Controls = {(c.target, c.name): c.action for c in guidance.controls_in(ledger, repo)}
    present = {finding.id for finding in findings}
    reworded = {
        f.id for f in worded if guidance.was_rejected_in_other_words(ledger, repo, f, present)
    }
    places = [
        _by_verdict(finding, estimates[like], verdicts.get(finding.id), finding.id in reworded)
        or _by_trust(finding, estimates[like], _control(finding, controls))
        for finding, like in zip(findings, likenesses, strict=True)
    ]
    places.sort(key=_Place.order)
    if settings.group_nits:
        _group_nits(places, verdicts, controls)
    _explore(places, settings.exploration)
    places.sort(key=_Place.order)
    return [_placed(place, verdicts.get(place.finding.id)) for place in places]


def with_verdict(finding: Finding, verdict: Standing | None) -> Finding:
    """A finding that was ranked earlier, under the verdict that it has now."""
    if verdict == finding.verdict:
        return finding
    why = f"{verdict} by your team" if verdict else "its verdict was undone"
    update = {"verdict": verdict, "why": why, "folded": verdict == "rejected", "exploring": False}
    return finding.model_copy(update=update)


def regrouped(findings: list[Finding], groups: Sequence[Sequence[str]]) -> list[Finding]:
    """Nits that took one verdict together go on showing once, beneath the first of their group."""
    leaders = {member: group[0] for group in groups for member in group}
    return [
        finding.model_copy(
            update={"group": leader, "folded": finding.folded or leader != finding.id}
        )
        if (leader := leaders.get(finding.id))
        else finding
        for finding in findings
    ]


def _by_verdict(
    finding: Finding, estimate: Estimate, verdict: Standing | None, reworded: bool
) -> _Place | None:
    if verdict:
        return _Place(finding, estimate.score, f"{verdict} by your team", verdict == "rejected")
    if reworded:
        return _Place(finding, estimate.score, "rejected here before, in other words", True)
    return None


def _by_trust(finding: Finding, estimate: Estimate, control: tuple[str, str] | None) -> _Place:
    score, why = estimate.score, estimate.why
    if control and control[0] == "mute":
        return _Place(finding, score, f"{control[1]} is muted", True)
    if finding.doubt:
        return _Place(finding, score, finding.doubt, True)
    if finding.severity.rank >= Severity.HIGH.rank and _is_security(finding):
        always = f"a {finding.severity} security finding is always shown"
        return _Place(finding, score, f"{why}, but {always}" if estimate.unwanted else why)
    if finding.critic and finding.critic.stance == "disproved" and estimate.critic_believed:
        return _Place(finding, score, f"the critic disproved it: {finding.critic.reason}", True)
    if control:
        return _Place(finding, score, f"{control[1]} is pinned")
    return _Place(finding, score, why, estimate.unwanted, explorable=estimate.unwanted)


def _control(finding: Finding, controls: Controls) -> tuple[str, str] | None:
    """The action in force, and its target's name. One muted reviewer silences no other."""
    if not controls:
        return None
    if action := controls.get(("rule", finding.rule)):
        return action, finding.rule
    actions = {controls.get(("reviewer", name)): name for name in finding.reviewers}
    if "pin" in actions:
        return "pin", actions["pin"]
    return ("mute", actions["mute"]) if set(actions) == {"mute"} else None


def _is_security(finding: Finding) -> bool:
    known = CATEGORIES.get(finding.category)
    by_category = known is not None and known.specialist == "security"
    return by_category or finding.cwe is not None or "security" in finding.reviewers


def _group_nits(places: list[_Place], verdicts: Mapping[str, Standing], controls: Controls) -> None:
    """Of the shown nits of one rule that nobody has judged, the best leads and the rest fold."""
    by_rule: defaultdict[str, list[_Place]] = defaultdict(list)
    for place in places:
        finding = place.finding
        waiting = not place.folded and finding.id not in verdicts
        if waiting and _is_nit(finding) and not _control(finding, controls):
            by_rule[finding.rule].append(place)
    for rule, (leader, *rest) in by_rule.items():
        why = f"one of {len(rest) + 1} {rule} findings, shown once"
        for place in rest:
            leader.group = place.group = leader.finding.id
            place.folded, place.why = True, why


def _is_nit(finding: Finding) -> bool:
    """A model's rule is only its category, under which it may say quite different things."""
    is_minor = finding.severity.rank <= Severity.LOW.rank and not _is_security(finding)
    by_rule = any(vote.source == RULE_SOURCE for vote in finding.votes)
    return is_minor and (by_rule or finding.rule != finding.category)


def _explore(places: list[_Place], share: float) -> None:
    """Draws by id and score: the same trust gives the same draw, and new trust a new one."""
    draws = [
        (zlib.crc32(f"{place.finding.id}{place.score}".encode()) / 2**32, place)
        for place in places
        if place.explorable
    ]
    chosen: dict[str, _Place] = {}
    for draw, place in sorted(draws, key=lambda drawn: drawn[0]):
        if draw >= share or len(chosen) == _MOST_EXPLORED:
            break
        chosen.setdefault(place.finding.rule, place).exploring = True


def _placed(place: _Place, verdict: Standing | None) -> Finding:
    return place.finding.model_copy(
        update={
            "score": place.score,
            "why": place.why,
            "folded": place.folded,
            "exploring": place.exploring,
            "group": place.group,
            "verdict": verdict,
        }
    )
