import { once } from "node:events";
import { effect, job, type SinkConnector, sqlite, stream, t } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { limits } from "../../../../core/base/limits.ts";
import { Catalog } from "../../../../core/catalog/catalog.ts";
import { type Project, testProject } from "../../project.ts";

const events = stream("events", { columns: { n: t.int(), at: t.timestamp() }, time: "at" });
const event = (n: number) => ({ n, at: new Date(Date.UTC(2026, 2, 1, 0, n)) });
const copy = (...sinks: SinkConnector<{ n: number }>[]) => [
  job("copy", events, { sinks, freshness: [{ every: "0ms" }] }),
];
const eventually = <T>(probe: () => T) => expect.poll(probe, { timeout: 60_000, interval: 20 });
const sinksOf = async ({ app }: Project) => (await app.status()).jobs[0]?.sinks;

function memorySink(name: string) {
  const held = { isDown: false, cursor: undefined as string | undefined, seen: [] as number[], connections: 0 };
  const hooks = { onConnect: async () => {}, afterCommit() {} };
  const sink: SinkConnector<{ n: number }> = {
    kind: "sink",
    name,
    async connect() {
      held.connections++;
      await hooks.onConnect();
      return {
        cursor: async () => held.cursor,
        async deliver({ cursor, previous, reset, changes }) {
          if (held.isDown) throw new Error("no route to the warehouse");
          expect(previous).toBe(held.cursor);
          const seen = reset ? [] : [...held.seen];
          for await (const batch of changes)
            for (const change of batch) if (change.kind === "upsert") seen.push(change.row.n);
          Object.assign(held, { cursor, seen });
          hooks.afterCommit();
        },
        async close() {},
      };
    },
  };
  return { held, hooks, sink };
}

async function catalogOf(project: Project): Promise<Catalog> {
  const database = await sqlite().connect(project);
  onTestFinished(() => database.close());
  return new Catalog(database, () => "unused");
}

test("a sink that is down holds up no other, shows in status, keeps the catalog small and loses nothing", async () => {
  // Smaller limits reach in 24 refreshes what days of outage would. With nothing inline, every entry is an object.
  const { outboxEntriesMax, inlineBytesMax } = limits;
  Object.assign(limits, { outboxEntriesMax: 4, inlineBytesMax: 0 });
  onTestFinished(() => void Object.assign(limits, { outboxEntriesMax, inlineBytesMax }));
  const [down, up] = [memorySink("down"), memorySink("up")];
  const project = await testProject({ jobs: copy(down.sink, up.sink) });
  const catalog = await catalogOf(project);
  const outbox = async () => (await catalog.snapshot()).all("outbox", "copy").length;
  const all = Array.from({ length: 24 }, (_, n) => n);
  await project.run();
  down.held.isDown = true;
  await project.live(async () => {
    for (const n of all) {
      await project.app.append(events, [event(n)]);
      await eventually(() => up.held.seen).toContain(n);
    }
    await eventually(outbox).toBeLessThanOrEqual(4);
    await eventually(() => sinksOf(project)).toEqual([
      {
        name: "down",
        pending: 24,
        rejected: 0,
        failingSince: expect.any(String),
        failure: "no route to the warehouse",
      },
      { name: "up", pending: 0, rejected: 0, failingSince: null, failure: null },
    ]);
  });
  down.held.isDown = false;
  await project.run();
  expect([down.held.seen, up.held.seen]).toEqual([all, all]);
  expect(await sinksOf(project)).toMatchObject([{ pending: 0, failure: null }, { pending: 0 }]);
  expect(await outbox()).toBe(0);
});

test("sinks that hang hold up no other", async () => {
  const hung = [1, 2, 3, 4].map((n) => effect(`hung-${n}`, {}, (_, { signal }) => once(signal, "abort")));
  const up = memorySink("up");
  const project = await testProject({ jobs: copy(...hung, up.sink) });
  await project.live(async () => {
    for (const n of [1, 2, 3]) {
      await project.app.append(events, [event(n)]);
      await eventually(() => up.held.seen).toContain(n);
    }
  });
});

test("a delivery that was applied but reported as failed is not repeated", async () => {
  const { held, hooks, sink } = memorySink("table");
  const project = await testProject({ jobs: copy(sink) });
  hooks.afterCommit = () => {
    throw new Error("the reply was lost");
  };
  for (const n of [1, 2]) {
    await project.app.append(events, [event(n)]);
    await project.run();
  }
  expect(held.seen).toEqual([1, 2]);
});

test("a sink restored from an old backup is filled again", async () => {
  const { held, sink } = memorySink("table");
  const project = await testProject({ jobs: copy(sink) });
  await project.run();
  const backup = { ...held };
  await project.app.append(events, [event(1)]);
  await project.run();
  Object.assign(held, backup);
  await project.run();
  expect(held.seen).toEqual([1]);
});

test("an owner that lost its lease while it connected delivers nothing", async () => {
  const { held, hooks, sink } = memorySink("table");
  const project = await testProject({ jobs: copy(sink) });
  const catalog = await catalogOf(project);
  const name = 'sink "table" of job "copy"';
  hooks.onConnect = async () => {
    await catalog.commit((draft) => {
      const lease = draft.get("lease", name);
      if (lease) draft.put("lease", name, { ...lease, owner: "another", expiresAt: lease.expiresAt + 600_000 });
    });
  };
  await project.live(() => eventually(() => project.warnings.join()).toContain("taken over"));
  expect(held).toMatchObject({ cursor: undefined, connections: 1 });
});

test("a run feeds its sink again after a command took the sink's lease and gave it up", async () => {
  const { held, sink } = memorySink("table");
  const project = await testProject({ jobs: copy(sink) });
  const catalog = await catalogOf(project);
  const name = 'sink "table" of job "copy"';
  await project.live(async () => {
    await project.app.append(events, [event(1)]);
    await eventually(() => held.seen).toEqual([1]);
    // This is all that such a command leaves behind, if it came and went while the run was paused.
    await catalog.commit((draft) => draft.delete("lease", name));
    await eventually(async () => (await catalog.snapshot()).get("lease", name)).toBeDefined();
    await project.app.append(events, [event(2)]);
    await eventually(() => held.seen).toEqual([1, 2]);
  });
  expect(project.warnings.join()).toContain("Another process has taken over");
});
