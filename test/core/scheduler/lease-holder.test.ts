import { expect, test } from "vitest";
import { liveLease } from "../../../core/catalog/leases.ts";
import { LeaseHolder } from "../../../core/scheduler/lease-holder.ts";
import { eventStream, eventually, fault } from "../counting.ts";
import { testProject } from "../project.ts";
import { setLimits } from "../set-limits.ts";

const untilAborted = ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve));

/** `onWrites` sees each commit's writes before they are made. `body` can take leases that last until it ends. */
async function withHolder(onWrites, body) {
  setLimits({ leaseMs: 900 });
  const catalog = (real) => ({
    commit: (stamp, change, above) =>
      real.commit(
        stamp,
        (...given) => {
          const writes = change(...given);
          onWrites(writes);
          return writes;
        },
        above,
      ),
  });
  const { runtime } = (await testProject({ streams: [eventStream("events")], faults: { catalog } })).internals;
  const holder = new LeaseHolder(runtime);
  const ended = new AbortController();
  const running = [holder.renewUntil(ended.signal)];
  const hold = (name) => running.push(holder.own(name, ended.signal, untilAborted));
  const isLive = (name) => liveLease(runtime.catalog.latest, name, runtime.host, runtime.clock.now()) !== undefined;
  try {
    await body({ holder, hold, isLive, runtime });
  } finally {
    ended.abort();
    await Promise.all(running);
  }
  return runtime.catalog.latest;
}

test("one write renews any number of leases, and nothing of them is left at the end", async () => {
  const commits = [];
  const names = Array.from({ length: 50 }, (_, at) => `lease ${at}`);
  const noteCommit = (writes) => commits.push(writes.map(({ collection }) => collection));
  const last = await withHolder(noteCommit, async ({ hold, isLive }) => {
    for (const name of names) hold(name);
    await eventually(() => names.every(isLive)).toBe(true);
    commits.length = 0;
    // Four renewals take longer than a lease lasts by itself.
    await eventually(() => commits.length).toBeGreaterThanOrEqual(4);
    expect(new Set(commits.map(String))).toEqual(new Set(["heartbeat"]));
    await eventually(() => names.every(isLive)).toBe(true);
  });
  expect([...last.ids("lease"), ...last.ids("heartbeat")]).toEqual([]);
});

test("a lease whose release has failed is not kept alive by the heartbeat of the others", async () => {
  let isRefusing = false;
  const refuse = () => {
    if (isRefusing) throw fault();
  };
  await withHolder(refuse, async ({ holder, hold, isLive, runtime }) => {
    hold("kept");
    await eventually(() => isLive("kept")).toBe(true);
    await holder.tryOwning("brief", new AbortController().signal, async () => {
      isRefusing = true;
    });
    isRefusing = false;
    expect(runtime.catalog.latest.get("lease", "brief")).toBeDefined();
    await eventually(() => runtime.catalog.latest.ids("lease")).toEqual(["kept"]);
  });
});

test("a dead owner's heartbeat is dropped once it has expired", async () => {
  await withHolder(
    () => {},
    async ({ hold, runtime: { catalog, clock } }) => {
      await catalog.commit((draft) => draft.put("heartbeat", "dead", { expiresAt: clock.now() + 100 }));
      hold("kept");
      await eventually(() => catalog.latest.get("heartbeat", "dead")).toBeUndefined();
    },
  );
});

test("a second attempt at a lease does nothing while the first is still taking it", async () => {
  await withHolder(
    () => {},
    async ({ holder }) => {
      const attempt = () => holder.tryOwning("wanted", new AbortController().signal, async () => {});
      expect(await Promise.all([attempt(), attempt()])).toEqual([true, false]);
      expect(await attempt()).toBe(true);
    },
  );
});
