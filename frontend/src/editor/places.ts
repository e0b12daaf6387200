import { diff } from "@codemirror/merge";
import { type ChangeDesc, ChangeSet, StateEffect, StateField, Text } from "@codemirror/state";

/** The text that findings refer to, and what has been done to it since. */
interface Edits {
  reviewed: Text;
  changes: ChangeDesc;
}

export const textOf = (source: string) => Text.of(source.split("\n"));

export function editsBetween(reviewed: string, current: string): Edits {
  const changes = diff(reviewed, current, { scanLimit: 5000 }).map(
    ({ fromA, toA, fromB, toB }) => ({
      from: fromA,
      to: toA,
      insert: current.slice(fromB, toB),
    }),
  );
  return { reviewed: textOf(reviewed), changes: ChangeSet.of(changes, reviewed.length, "\n").desc };
}

export const setEdits = StateEffect.define<Edits>();

export const edits = StateField.define<Edits>({
  create: (state) => ({ reviewed: state.doc, changes: state.changes([]).desc }),
  update(value, { docChanged, changes, effects }) {
    const given = effects.find((effect) => effect.is(setEdits));
    if (given) return given.value;
    return docChanged ? { ...value, changes: value.changes.composeDesc(changes) } : value;
  },
});

/** Where the code of some reviewed lines now stands, or null once it has been deleted. */
export function placeOf({ reviewed, changes }: Edits, line: number, endLine: number) {
  const lineAt = (number: number) => reviewed.line(Math.min(Math.max(number, 1), reviewed.lines));
  const first = lineAt(line);
  const start = first.from + Math.max(first.text.search(/\S/), 0);
  const end = lineAt(Math.max(line, endLine)).to;
  const from = changes.mapPos(start, 1);
  const to = changes.mapPos(end, -1);
  return from < to || start === end ? { from, to: Math.max(from, to) } : null;
}

/** The reviewed lines that a stretch of the present text came from. */
export function reviewedLines({ reviewed, changes }: Edits, from: number, to: number) {
  const back = changes.invertedDesc;
  return {
    first: reviewed.lineAt(back.mapPos(from, -1)).number,
    last: reviewed.lineAt(back.mapPos(to, 1)).number,
  };
}
