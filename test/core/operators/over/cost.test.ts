import { expect, test } from "vitest";
import { setLimits } from "../../set-limits.ts";
import { busyKey } from "./busy-key.ts";

test.each([
  ["10s", 2],
  ["forever", 1],
])("within %s, a record costs the rows that it changes, however many its frame has", async (within, ends) => {
  setLimits({ runningLookBackMs: 1000 });
  const { project, add, head } = await busyKey(within);
  // Each of three aggregates takes a row in, and a moving frame lets one go.
  const inOrder = { read: 10, accumulated: 10 * 3 * ends, changes: 10 };
  expect(await add("tick", head, 10)).toEqual(inOrder);
  expect(await add("push", head + 100, 10)).toEqual(inOrder);

  // Five rows come after this one.
  const late = await add("tick", head + 145, 1);
  expect(late).toMatchObject({ read: 1, changes: 1 + 2 * 5 });
  expect(late.accumulated).toBeLessThan(200);
  expect(await add("tick", head + 200, 10)).toMatchObject({ read: 10, changes: 10 });
  expect(await project.app.rerun("subject")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});
