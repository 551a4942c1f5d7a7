import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { Snapshot } from "../../../core/catalog/snapshot.ts";
import {
  advanceErasure,
  beginErasure,
  erasedTimesSince,
  unfinishedErasures,
} from "../../../core/catalog/stream/erasures.ts";

const begun = (at: number) => ({
  id: `${at}`,
  stream: "orders",
  sealed: false,
  times: [{ from: 10 * at, to: 10 * at + 1 }],
});

test("a process that wakes after another has finished its erasure doesn't make that unfinished again", () => {
  const draft = new Snapshot().draft(1);
  const erasure = beginErasure(draft, begun(1));
  advanceErasure(draft, erasure, "done");
  advanceErasure(draft, erasure, "results");
  expect(unfinishedErasures(draft, "orders")).toEqual([]);
});

test("finished erasures don't pile up in the catalog, and their times are kept", () => {
  const count = limits.erasuresMax + 3;
  let snapshot = new Snapshot();
  for (let stamp = 1; stamp <= count; stamp++) {
    const draft = snapshot.draft(stamp);
    advanceErasure(draft, beginErasure(draft, begun(stamp)), "done");
    snapshot = draft.done();
  }
  expect(snapshot.all("erasure", "orders")).toHaveLength(limits.erasuresMax);
  expect(erasedTimesSince(snapshot, "orders", 0)).toHaveLength(count);
  expect(erasedTimesSince(snapshot, "orders", count - 1)).toEqual(begun(count).times);
});
