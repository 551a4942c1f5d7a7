import { expect, test, vi } from "vitest";
import { StateSpace } from "../../../../core/operators/common/state/state-space.ts";
import { statesOf } from "../../operator-states.ts";
import { setLimits } from "../../set-limits.ts";
import { busyKey, history } from "./busy-key.ts";

test("running totals keep only recent rows, and keep more once a late record has needed a fill", async () => {
  setLimits({ runningLookBackMs: 100 });
  const { project, add, head } = await busyKey("forever");
  await add("tick", head, 1000);
  const [state] = statesOf(project);
  expect(state.write("[]", -1e15).count).toBeLessThan(64);

  const end = head + 10_000;
  expect(await add("tick", end - 2005, 1)).toMatchObject({ read: history + 1011, changes: 1 + 2 * 200 });
  expect(await add("tick", end - 3005, 1)).toMatchObject({ read: 1, changes: 1 + 2 * 301 });
  expect(await project.app.rerun("subject")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test("a busy key with a short frame sheds its old rows, and so stays in the ticks", async () => {
  const { project, add, head } = await busyKey("100ms");
  // That is room for some 400 rows.
  vi.spyOn(StateSpace.prototype, "entryBytesMax", "get").mockReturnValue(100_000);
  for (let batch = 0; batch < 8; batch++)
    expect(await add("tick", head + 1000 * batch, 100)).toMatchObject({ read: 100, changes: 100 });
  // A late record has the rows that it needs filled again.
  expect(await add("tick", head + 5, 1)).toMatchObject({ changes: 1 + 2 * 10 });
  expect(await project.app.rerun("subject")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});
