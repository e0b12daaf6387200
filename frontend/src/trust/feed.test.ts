import { expect, test } from "vitest";
import type { Activity } from "../api/records";
import { changesIn } from "./feed";

test("only the changes that show in two decimals are told", () => {
  const changes = [
    { reviewer: "logic", repo: null, before: 1.826, after: 1.834 },
    { reviewer: "style", repo: null, before: 1.834, after: 1.836 },
    { reviewer: "naming", repo: "shop", before: 1, after: 1.2 },
  ];
  expect(changesIn({ changes } as Activity, null)).toEqual([changes[1]]);
  expect(changesIn({ changes } as Activity, "shop")).toEqual([changes[2]]);
});
