"""Writes changes to the user's tree, all or nothing, around whatever was edited meanwhile."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

from steelyard.domain.errors import ConflictError, SteelyardError
from steelyard.workspace.encoding import EncodingError, decode, encode
from steelyard.workspace.hunks import merge
from steelyard.workspace.programs import command_for
from steelyard.workspace.programs.swap_files import CHANGED_MEANWHILE
from steelyard.workspace.tree import NotAFileError, Tree

# A file's bytes before and after, by path.
Changes = Mapping[str, tuple[bytes, bytes]]

MOST_FILE_BYTES = 64_000_000


def rebase_changes(tree: Tree, changes: Changes) -> Changes:
    """The same changes, to the files as they are now. A file that has them already is left out."""
    rebased = {}
    for path, (before, after) in changes.items():
        try:
            current = tree.read(path, MOST_FILE_BYTES)
            wanted = after if current == before else _merged(before, current, after)
        except (OSError, NotAFileError, EncodingError) as error:
            raise ConflictError(
                f"{path} cannot be changed ({error}). Nothing was written."
            ) from error
        if wanted is None or len(current) > MOST_FILE_BYTES:
            raise ConflictError(
                f"{path} was edited meanwhile on the same lines. Nothing was written."
            )
        if wanted != current:
            rebased[path] = (current, wanted)
    return rebased


def _merged(before: bytes, current: bytes, after: bytes) -> bytes | None:
    text = merge(decode(before), decode(current), decode(after))
    return None if text is None else encode(text, current)


def write_changes(root: Path, changes: Changes) -> None:
    plan = [(str(root / path), old.hex(), new.hex()) for path, (old, new) in changes.items()]
    # Not `subprocess.run`, which kills its child on Ctrl+C.
    with subprocess.Popen(
        command_for("swap_files"),
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as writer:
        complaint = writer.communicate(json.dumps(plan))[1].strip()
    if writer.returncode == CHANGED_MEANWHILE:
        raise ConflictError(f"{complaint} was being edited. Nothing was written.")
    if writer.returncode < 0:
        raise SteelyardError("Writing was killed. Each file is whole; repeat this to finish it.")
    if writer.returncode:
        raise SteelyardError(f"The files cannot be written ({complaint}). Nothing was changed.")
