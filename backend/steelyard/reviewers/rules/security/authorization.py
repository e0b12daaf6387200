"""Handlers that do not ask who may do what."""

import re

from steelyard.domain.findings import Severity
from steelyard.reviewers.rules.rule import Example, Rule
from steelyard.reviewers.rules.security import handlers
from steelyard.reviewers.rules.security.sinks import (
    FlowRule,
    Hit,
    finished,
    written,
)
from steelyard.syntax.flow.frames import Event, Site
from steelyard.syntax.flow.values import Label, Taint, Value

_LOOKUP = re.compile(
    r"(query\.(get|get_or_404|filter_by)|objects\.(get|filter)|get_object_or_404|session\.get"
    r"|query\.filter)$"
)
_BY_ID = re.compile(r"(?is)\b(from|update)\b.*\bwhere\s+[\w.]*id\s*=\s*\S+\s*$")
_IDENTIFIER = re.compile(r"(?i)(?<!session_)(id|pk|number)$")
_PERSONAL = re.compile(
    r"(?i)user|account|customer|profile|order|invoice|note|message|document|payment|transaction"
    r"|patient|employee|ticket|card|salary|pay\b"
)
_ASKS_WHOSE = re.compile(
    r"(?i)owner|permission|has_perm|is_(admin|staff|superuser)|\brole|forbidden|can_\w+\(|_access\b"
    r"|(admin|staff)\w*_required|staff_member|passes_test|@authorize|\.admin\b"
)
_CALLER = r"(current_user|request\.user|g\.user|session(\[|\.get\()\W*user)[\w.\]'\")]*"
_USES_CALLER = re.compile(rf"[=!]=\s*{_CALLER}|{_CALLER}\s*([=!]=|in\b)|\w={_CALLER}|, {_CALLER}")
_FOR_STAFF = re.compile(r"(?i)(\b|_)(admin|debug|delete|remove|reset_?(db|database)|drop)(\b|_)")
_GUARDS_ALL = (
    r"before_(app_)?request|dependencies=|LoginRequiredMiddleware|AuthMiddleware|\.middleware\b"
    r"|DEFAULT_PERMISSION_CLASSES|login_required\(|def prepare\("
)


def _chosen_id(site: Site) -> Taint | None:
    given = [*site.arguments, *site.keywords.values()]
    statement = given[0].text if given else None
    if site.event is not Event.CALL or not (
        _LOOKUP.search(site.subject.name) or _BY_ID.search(statement or "")
    ):
        return None
    taints = [taint for value in given for taint in value.taints]
    return next(
        (t for t in taints if t.label is Label.INPUT and _IDENTIFIER.search(t.origin)), None
    )


def _judge_reference(site: Site, _: Value) -> Hit | None:
    frame = site.frame
    if frame.route is None or not handlers.is_signed_in(frame):
        return None
    if _ASKS_WHOSE.search(frame.source) or _USES_CALLER.search(frame.source):
        return None
    for lookup in frame.trace:
        taint = _chosen_id(lookup)
        if taint and (_PERSONAL.search(written(lookup.node)) or handlers.changes_data(frame)):
            place = lookup if lookup.frame is frame else None
            return (
                Hit(taint, place=frame.step(place.node, "")) if place else handlers.at_heading(site)
            )
    return None


UNOWNED_RECORD = FlowRule(
    Rule(
        id="ownership-unchecked",
        category="access-control",
        cwe="CWE-639",
        severity=Severity.MEDIUM,
        message="Any signed-in user can reach this record by its id",
        explanation="The handler checks that someone is signed in, but not that the record is "
        "theirs, so changing the id gives another person's. Look it up among the caller's own.",
        languages=("python",),
        bad=[
            Example(
                "python",
                "@app.route('/orders/<int:order_id>')\n@login_required\ndef show(order_id):\n"
                "    return Order.query.get(order_id).as_json()\n",
            )
        ],
        good=[
            Example(
                "python",
                "@app.route('/orders/<int:order_id>')\n@login_required\ndef show(order_id):\n"
                "    return Order.query.filter_by(id=order_id, user=current_user).one().as_json()\n"
                "",
            )
        ],
    ),
    {"python": [finished()]},
    _judge_reference,
    needs_request=True,
)


def _judge_open_door(site: Site, _: Value) -> Hit | None:
    frame = site.frame
    if frame.route is None or frame.closure is None or handlers.is_signed_in(frame):
        return None
    title = handlers.title_of(frame)
    deletes = re.search(r"\.delete\(|DELETE", frame.closure.heading)
    if not (deletes or _FOR_STAFF.search(title)) or re.search("(?i)login|password", title):
        return None
    uses_data = any(
        handlers.is_change(step) or re.search(r"\.(all|fetchall)$", step.subject.name)
        for step in frame.trace
    )
    if uses_data and handlers.nowhere_in_application(frame, _GUARDS_ALL):
        return handlers.at_heading(site)
    return None


UNAUTHENTICATED = FlowRule(
    Rule(
        id="authentication-missing",
        category="access-control",
        cwe="CWE-306",
        severity=Severity.MEDIUM,
        message="Anyone can call this handler, which deletes or administers data",
        explanation="Nothing here, or for the application as a whole, checks who is calling. "
        "Require a signed-in user with the right role.",
        languages=("python",),
        bad=[
            Example(
                "python",
                "app = Flask(__name__)\n\n@app.post('/admin/purge')\ndef purge():\n"
                "    Order.query.delete()\n",
            )
        ],
        good=[
            Example(
                "python",
                "app = Flask(__name__)\n\n@app.post('/admin/purge')\n"
                "@admin_required\ndef purge():\n"
                "    Order.query.delete()\n",
            )
        ],
    ),
    {"python": [finished()]},
    _judge_open_door,
    needs_request=True,
)
