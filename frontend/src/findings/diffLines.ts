import { Chunk } from "@codemirror/merge";
import { Text } from "@codemirror/state";

interface DiffLine {
  kind: "same" | "removed" | "added";
  /** Pieces of the line. Those at odd positions are what changed within it. */
  pieces: string[];
}

type Span = readonly [from: number, to: number];

// Chunks lose a blank line at either end of a text, so both ends get a line that never changes.
const EDGE = "\0";
const asText = (lines: readonly string[]) => Text.of([EDGE, ...lines, EDGE]);

function linesOf(
  text: Text,
  [from, to]: Span,
  kind: DiffLine["kind"],
  changed: Span[] = [],
): DiffLine[] {
  const lines = [];
  for (let at = from; at < Math.min(to, text.length); at = text.lineAt(at).to + 1) {
    const line = text.lineAt(at);
    const cuts = changed
      .filter(([start, end]) => start < end && start < line.to && end > line.from)
      .flatMap(([start, end]) => [Math.max(start, line.from), Math.min(end, line.to)]);
    const edges = [line.from, ...cuts];
    lines.push({
      kind,
      pieces: edges.map((edge, index) => text.sliceString(edge, edges[index + 1] ?? line.to)),
    });
  }
  return lines;
}

export function diffLines(before: readonly string[], after: readonly string[]): DiffLine[] {
  const [a, b] = [asText(before), asText(after)];
  const lines = [];
  let reached = 0;
  for (const { fromA, toA, fromB, toB, changes } of Chunk.build(a, b)) {
    const inner = toA > fromA && toB > fromB ? changes : [];
    lines.push(
      ...linesOf(a, [reached, fromA], "same"),
      ...linesOf(
        a,
        [fromA, toA],
        "removed",
        inner.map((change) => [fromA + change.fromA, fromA + change.toA]),
      ),
      ...linesOf(
        b,
        [fromB, toB],
        "added",
        inner.map((change) => [fromB + change.fromB, fromB + change.toB]),
      ),
    );
    reached = toA;
  }
  return [...lines, ...linesOf(a, [reached, a.length], "same")].slice(1, -1);
}

/** Both sides without the indentation that all their lines share, to fit a narrow card. */
export function dedented(before: string[], after: string[]): [string[], string[]] {
  const indents = [...before, ...after]
    .map((line) => line.search(/\S/))
    .filter((indent) => indent >= 0);
  const shared = indents.length > 0 ? Math.min(...indents) : 0;
  const cut = (line: string) => line.slice(shared);
  return [before.map(cut), after.map(cut)];
}
