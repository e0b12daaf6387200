"""Average-linkage clustering over sparse links, which never joins two items of one voice."""

import heapq
from collections.abc import Hashable, Iterable, Sequence


class Clusters:
    def __init__(self, voices: Sequence[Hashable]) -> None:
        self._members = {item: [item] for item in range(len(voices))}
        self._voices = [{voice} for voice in voices]

    @property
    def members(self) -> list[list[int]]:
        return list(self._members.values())

    def join(self, links: Iterable[tuple[int, int, float]], threshold: float) -> None:
        """Joins the closest clusters while their mean link, a missing one being 0, is enough."""
        totals = self._totals(links)
        queue = [(-self._mean(totals, a, b), a, b) for a in totals for b in totals[a] if a < b]
        heapq.heapify(queue)
        while queue and -queue[0][0] >= threshold:
            mean, kept, gone = heapq.heappop(queue)
            current = gone in totals.get(kept, ()) and -mean == self._mean(totals, kept, gone)
            if not current or self._voices[kept] & self._voices[gone]:
                continue
            self._members[kept] += self._members.pop(gone)
            self._voices[kept] |= self._voices[gone]
            for other, total in totals.pop(gone).items():
                del totals[other][gone]
                if other != kept:
                    totals[kept][other] = totals[other][kept] = totals[kept].get(other, 0) + total
            for other in totals[kept]:
                mean = self._mean(totals, kept, other)
                heapq.heappush(queue, (-mean, min(kept, other), max(kept, other)))

    def _totals(self, links: Iterable[tuple[int, int, float]]) -> dict[int, dict[int, float]]:
        owners = {item: owner for owner, items in self._members.items() for item in items}
        totals: dict[int, dict[int, float]] = {owner: {} for owner in self._members}
        for first, second, strength in links:
            a, b = owners[first], owners[second]
            if a != b:
                totals[a][b] = totals[b][a] = totals[a].get(b, 0) + strength
        return totals

    def _mean(self, totals: dict[int, dict[int, float]], a: int, b: int) -> float:
        return totals[a][b] / (len(self._members[a]) * len(self._members[b]))
