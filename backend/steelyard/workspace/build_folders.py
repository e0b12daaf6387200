"""Whether a folder with a name such as `build` holds a build's output, or code written by hand."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from functools import cached_property

# Builds copy such files or put them in subfolders, but write none at the top of their output.
_SOURCE = re.compile(r"(?i)(?<!\.d)\.(py|go|[cm]?ts|tsx|java|kt|rs|cs|rb)$")
_CODE = re.compile(rf"{_SOURCE.pattern}|\.([cm]?js|sh|ps1)$")
_BUILT = re.compile(
    r"(\.(map|d\.[cm]?ts|class|jar|o|pyc|whl)|[.-](min|bundle|chunk)\.\w+|(^|/)index\.html)$"
    r"|[.-](?=[\w-]{0,7}\d)[\w-]{8,}\.(js|css)$|(^|/)(generated|bdist\.|CMakeCache\.txt)"
)


class BuildFolders:
    def __init__(self, tree_paths: Collection[str], untracked: Collection[str]):
        self._tree_paths, self._untracked = tree_paths, untracked
        self._verdicts: dict[str, bool] = {}

    def is_output(self, folder: str, path: str) -> bool:
        """`path` lies in the folder, and speaks for it if a pull request adds them both."""
        if folder not in self._verdicts:
            # "0" is the character after "/".
            first, last = (bisect_left(self._sorted, edge) for edge in (folder, f"{folder[:-1]}0"))
            if first == last:
                return not self._is_handwritten(folder, [path])
            self._verdicts[folder] = not self._is_handwritten(folder, self._sorted[first:last])
        return self._verdicts[folder]

    def _is_handwritten(self, folder: str, paths: list[str]) -> bool:
        names = [path.removeprefix(folder) for path in paths]
        on_top = [name for name in names if "/" not in name and _SOURCE.search(name)]
        if any(name.endswith(".go") for name in on_top) or self._are_originals(on_top, names):
            return True
        if self._untracked_set.issuperset(paths) or any(map(_BUILT.search, names)):
            return False
        # People keep the scripts of a build in `build`, but in `dist` a script is its product.
        kinds = _CODE if f"/{folder}".endswith("/build/") else _SOURCE
        return self._are_originals([name for name in names if kinds.search(name)], names)

    def _are_originals(self, some: list[str], inside: list[str]) -> bool:
        """What was copied or compiled has a namesake outside the folder."""
        if not some:
            return False
        here = Counter(map(_stem, filter(_CODE.search, inside)))
        return 2 * sum(self._stems[stem] > here[stem] for stem in map(_stem, some)) <= len(some)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._tree_paths)

    @cached_property
    def _untracked_set(self) -> frozenset[str]:
        return frozenset(self._untracked)

    @cached_property
    def _stems(self) -> Counter[str]:
        return Counter(map(_stem, filter(_CODE.search, self._tree_paths)))


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
