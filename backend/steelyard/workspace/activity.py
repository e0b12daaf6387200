"""How much each file has been worked on lately."""

from collections import Counter

from steelyard.workspace.changes import edits_since
from steelyard.workspace.tree import Tree

_MOST_COMMITS = 200


def recent_changes(tree: Tree) -> Counter[str]:
    """How many recent commits touched each path, with uncommitted work as one more."""
    git = tree.git
    if git is None or git.head is None:
        return Counter()
    commits = git.run("rev-list", f"--max-count={_MOST_COMMITS}", "--no-merges", git.head, "--")
    arguments = ("diff-tree", "--stdin", "-r", "-z", "--no-commit-id", "--name-only")
    uncommitted = (change.path for change in edits_since(git, git.head))
    return Counter([*git.records(*arguments, given=commits), *uncommitted, *tree.untracked])
