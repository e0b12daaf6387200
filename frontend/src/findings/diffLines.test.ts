import { expect, test } from "vitest";
import { dedented, diffLines } from "./diffLines";

const LINES = ["", "a = 1", "    return a", "a = 2"];
const longer = (texts: string[][]) => texts.flatMap((text) => LINES.map((line) => [...text, line]));
const TEXTS = [[], ...longer([[]]), ...longer(longer([[]])), ...longer(longer(longer([[]])))];

test("both sides can be read back from the diff of any two short texts", () => {
  for (const before of TEXTS) {
    for (const after of TEXTS) {
      const without = (kind: string) =>
        diffLines(before, after)
          .filter((line) => line.kind !== kind)
          .map(({ pieces }) => pieces.join(""));
      expect([without("added"), without("removed")]).toEqual([before, after]);
    }
  }
}, 60_000);

test("marks the words that changed within a line", () => {
  expect(diffLines(["if x == None:"], ["if x is None:"])).toEqual([
    { kind: "removed", pieces: ["if x ", "==", " None:"] },
    { kind: "added", pieces: ["if x ", "is", " None:"] },
  ]);
});

test("takes off only the indentation that every line has", () => {
  expect(dedented(["    if a:", "", "        b"], ["      c"])).toEqual([
    ["if a:", "", "    b"],
    ["  c"],
  ]);
});
