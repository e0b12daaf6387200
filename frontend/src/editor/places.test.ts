import { expect, test } from "vitest";
import { editsBetween, placeOf } from "./places";

const REVIEWED = "import os\n\ndef run(text):\n    return eval(text)\n";

function codeOfLine(line: number, current: string) {
  const place = placeOf(editsBetween(REVIEWED, current), line, line);
  return place && current.slice(place.from, place.to);
}

test("a place follows its code down, up and sideways", () => {
  for (const current of [
    REVIEWED,
    `# A\n# B\n${REVIEWED}`,
    REVIEWED.slice(11),
    REVIEWED.replace("    ", "\t"),
  ]) {
    expect(codeOfLine(4, current)).toBe("return eval(text)");
  }
});

test("deleted code has no place", () => {
  expect(codeOfLine(1, REVIEWED.replace("import os\n", ""))).toBeNull();
});

test("a line outside the file is brought inside it", () => {
  expect(codeOfLine(0, REVIEWED)).toBe("import os");
  expect(codeOfLine(99, REVIEWED)).toBe("");
});
