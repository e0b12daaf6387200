import { expect, test } from "vitest";
import { likelyGrammar } from "./grammars";

test.each([
  [" \n", undefined],
  ["eval(text)", "python"],
  ["def prices():\n    return {\n        'tea': 1,\n    }\n", "python"],
  ["const total = price + tax", "tsx"],
  ["switch (kind) {\n  case 1:\n    break;\n}", "tsx"],
  ["<!doctype html>", "html"],
])("%j is coloured as %s", (code, grammar) => expect(likelyGrammar(code)).toBe(grammar));
