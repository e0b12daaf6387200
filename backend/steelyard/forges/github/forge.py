"""GitHub as a forge."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from typing import IO, Any
from urllib.parse import quote, urlsplit

from steelyard.domain.errors import NotFoundError, TooLargeError, UsageError
from steelyard.domain.pulls import (
    AppliedChange,
    ChangedFile,
    Comment,
    InlineComment,
    PullReference,
    PullRequest,
    Thumb,
    Tree,
)
from steelyard.domain.settings import Settings
from steelyard.forges.forge import AbsentError, DeniedError, Forge
from steelyard.forges.github.api import Api

_LINK_MODES = ("120000", "160000")
# The account that commits what people do on the site, such as applying a suggestion.
_SITE_COMMITTER = "web-flow"
_STATUSES = {"added": "added", "copied": "added", "removed": "removed", "renamed": "renamed"}


@contextmanager
def open_github(settings: Settings) -> Iterator[Forge]:
    with closing(Api(settings)) as api:
        yield GitHub(api)


class GitHub:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.can_write = cache(self._can_write)
        self.own_name = cache(self._own_name)

    def pull(self, reference: PullReference) -> PullRequest:
        """A pasted address gives only the names: the request goes to the configured host."""
        try:
            found = self._api.get(f"repos/{reference.project}/pulls/{reference.number}")
        except AbsentError as error:
            raise NotFoundError(
                f"{self._api.url.host} has no pull request {reference}. A private repository "
                "needs GITHUB_TOKEN, and GitHub Enterprise needs GITHUB_API_URL."
            ) from error
        project_url = found["html_url"].rpartition("/pull/")[0]
        site = urlsplit(project_url)
        if reference.host and reference.host.lower() not in (site.hostname, self._api.url.host):
            raise UsageError(
                f"That pull request is on {reference.host}, but GITHUB_API_URL leads to "
                f"{site.hostname}."
            )
        # A repository that was renamed answers under its new name.
        project = "/".join(site.path.split("/")[-2:])
        return PullRequest(
            reference=PullReference(project=project, number=reference.number),
            project_url=project_url,
            state="merged" if found.get("merged") else found["state"],
            closed_at=found.get("closed_at"),
            head=found["head"]["sha"],
            base=found["base"]["sha"],
            changed_files=found["changed_files"],
        )

    def changes(self, pull: PullRequest) -> list[ChangedFile]:
        return [_changed_file(entry) for entry in self._api.pages(f"{_pull_path(pull)}/files")]

    def merge_base(self, pull: PullRequest) -> str:
        compared = self._api.get(f"{_repo(pull)}/compare/{pull.base}...{pull.head}", per_page=1)
        return str(compared["merge_base_commit"]["sha"])

    def tree(self, pull: PullRequest, commit: str) -> Tree | None:
        listed = self._api.get(f"{_repo(pull)}/git/trees/{commit}", recursive=1)
        if listed["truncated"]:
            return None
        files = [entry for entry in listed["tree"] if entry["type"] != "tree"]
        return Tree(
            paths=frozenset(f["path"] + "/" * (f["type"] == "commit") for f in files),
            links=frozenset(f["path"] for f in files if f["mode"] in _LINK_MODES),
        )

    def read(self, pull: PullRequest, commit: str, path: str, limit: int) -> bytes | None:
        found = self._api.get(f"{_repo(pull)}/contents/{quote(path)}", ref=commit)
        if isinstance(found, list) or found["type"] != "file":
            return None
        if found["size"] > limit:
            raise TooLargeError(f"{path} is larger than {limit:,} bytes.")
        if found["encoding"] != "base64":  # above 1 MB, the content is left out
            found = self._api.get(f"{_repo(pull)}/git/blobs/{found['sha']}")
        return base64.b64decode(found["content"])

    def download(self, pull: PullRequest, commit: str, archive: IO[bytes]) -> None:
        self._api.download(f"{_repo(pull)}/tarball/{commit}", archive)

    def inline_comments(self, pull: PullRequest) -> list[Comment]:
        return list(map(_comment, self._api.pages(f"{_pull_path(pull)}/comments")))

    def latest_inline_comments(self, project: str) -> Iterator[Comment]:
        path = f"repos/{project}/pulls/comments"
        return map(_comment, self._api.pages(path, sort="created", direction="desc"))

    def conversation(self, pull: PullRequest) -> list[Comment]:
        return list(map(_comment, self._api.pages(_conversation_path(pull))))

    def thumbs(self, pull: PullRequest, comment: Comment) -> list[Thumb]:
        return [
            Thumb(person=it["user"]["login"], up=it["content"] == "+1", at=it["created_at"])
            for it in self._api.pages(f"{_repo(pull)}/pulls/comments/{comment.id}/reactions")
            if it["user"] and it["content"] in ("+1", "-1")
        ]

    def applied_changes(self, pull: PullRequest) -> list[AppliedChange]:
        return [
            AppliedChange(
                person=it["author"]["login"],
                at=it["commit"]["committer"]["date"],
                files=[
                    _changed_file(entry)
                    for entry in self._api.get(f"{_repo(pull)}/commits/{it['sha']}")["files"]
                ],
            )
            for it in self._api.pages(f"{_pull_path(pull)}/commits")
            if it["author"]
            and len(it["parents"]) == 1
            and (it["committer"] or {}).get("login") == _SITE_COMMITTER
            and it["commit"].get("verification", {}).get("verified")
        ]

    def is_short_of_requests(self) -> bool:
        return self._api.share_left < 1 / 3

    def post_review(self, pull: PullRequest, body: str, comments: Sequence[InlineComment]) -> None:
        anchored = [
            {"path": it.path, "body": it.body, "line": it.end_line, "side": "RIGHT"}
            | ({"start_line": it.line, "start_side": "RIGHT"} if it.line < it.end_line else {})
            for it in comments
        ]
        review = {"commit_id": pull.head, "event": "COMMENT", "body": body, "comments": anchored}
        self._api.send("POST", f"{_pull_path(pull)}/reviews", json=review)

    def post_comment(self, pull: PullRequest, body: str) -> None:
        self._api.send("POST", _conversation_path(pull), json={"body": body})

    def edit_comment(self, pull: PullRequest, comment: Comment, body: str) -> None:
        self._api.send("PATCH", f"{_repo(pull)}/issues/comments/{comment.id}", json={"body": body})

    def _can_write(self, project: str, person: str) -> bool:
        try:
            access = self._api.get(f"repos/{project}/collaborators/{quote(person)}/permission")
        except AbsentError:
            return False
        return access["permission"] in ("admin", "write")

    def _own_name(self) -> str | None:
        try:
            return str(self._api.get("user")["login"]) if self._api.has_token else None
        except (DeniedError, AbsentError):
            return None


def _repo(pull: PullRequest) -> str:
    return f"repos/{pull.reference.project}"


def _pull_path(pull: PullRequest) -> str:
    return f"{_repo(pull)}/pulls/{pull.reference.number}"


def _conversation_path(pull: PullRequest) -> str:
    return f"{_repo(pull)}/issues/{pull.reference.number}/comments"


def _changed_file(entry: dict[str, Any]) -> ChangedFile:
    status = _STATUSES.get(entry["status"], "modified")
    previous = entry.get("previous_filename") if status == "renamed" else None
    return ChangedFile.model_validate(
        entry | {"path": entry["filename"], "previous_path": previous, "status": status}
    )


def _comment(entry: dict[str, Any]) -> Comment:
    user, counts = entry["user"] or {}, entry.get("reactions")
    return Comment(
        id=entry["id"],
        number=(entry.get("pull_request_url") or entry["issue_url"]).rpartition("/")[2],
        author=user.get("login"),
        by_app=user.get("type") == "Bot",
        body=entry.get("body") or "",
        at=entry["created_at"],
        reply_to=entry.get("in_reply_to_id"),
        has_votes=counts is None or bool(counts["+1"] or counts["-1"]),
    )
