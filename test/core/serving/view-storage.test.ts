import { expect, test } from "vitest";
import { allTime } from "../../../core/base/time/ranges.ts";
import { jobLease } from "../../../core/catalog/leases.ts";
import { Snapshot } from "../../../core/catalog/snapshot.ts";
import { viewJobName } from "../../../core/catalog/views.ts";
import { budgetOf } from "../../../core/serving/budget/budget.ts";
import { refusalOf } from "../../../core/serving/views/view-entries.ts";
import { freeStorage, isStorageOver, viewCatalogBytesMax } from "../../../core/serving/views/view-storage.ts";

test("views that overfill the catalog give way: saved ones first, and then only the largest live one", () => {
  const budget = budgetOf("views", undefined, 2 ** 30);
  const draft = new Snapshot().draft(1000);
  const add = (id, share, isLive) => {
    const name = viewJobName(id);
    const file = { base64: "A".repeat(share * viewCatalogBytesMax), hash: id, bytes: 0 };
    draft.put("view", id, { id, request: {}, askedAt: 0, saved: [] });
    draft.put("layer", id, { id, ranges: [allTime], file }, name);
    if (isLive) draft.put("lease", jobLease({ name }), { expiresAt: 2000 });
  };
  add("saved", 0.01, false);
  add("small", 0.3, true);
  add("large", 0.5, true);
  expect(isStorageOver(draft, budget)).toBe(false);
  add("new", 0.25, true);
  expect(isStorageOver(draft, budget)).toBe(true);
  freeStorage(draft, budget);
  expect(draft.ids("view").map((id) => [id, refusalOf(draft, id)?.problem])).toEqual([
    ["small", undefined],
    ["large", "Views may keep 64 MiB in the catalog together, and this one is the largest."],
    ["new", undefined],
  ]);
  expect(isStorageOver(draft, budget)).toBe(false);
});
