import { type Continuum, ContinuumError, job, sqlite, stream, t } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { describeStatus } from "../../../app/cli/wording/status.ts";
import { invalid } from "../../../core/base/errors.ts";
import { Catalog } from "../../../core/catalog/catalog.ts";
import { updateStream } from "../catalog/update-stream.ts";
import { counting } from "../counting.ts";
import { eventually } from "../deployment.ts";
import { testProject } from "../project.ts";
import { setLimits } from "../set-limits.ts";

const pings = stream("pings", { columns: { at: t.timestamp() }, time: "at", archive: { segmentAge: "1ms" } });
const jobs = ["one", "two"].map((name) => job(name, pings, { freshness: [{ every: "0ms" }] }));
const ping = { at: "2026-03-01T00:00Z" };

/** A project whose log, store and publishing of results each fail while `down` says so. */
async function faulty(kind: "unavailable" | "invalid") {
  const down = { log: false, store: false, results: false };
  const written: string[] = [];
  const check = (part: keyof typeof down) => {
    if (down[part]) throw new ContinuumError(kind, { problem: `The ${part} said no.`, remedy: "Ask nicely." });
  };
  const checked = async <T>(part: keyof typeof down, call: () => Promise<T>) => {
    check(part);
    return call();
  };
  const project = await testProject({
    jobs,
    faults: {
      log: (real) => ({ describe: (topic) => checked("log", () => real.describe(topic)) }),
      store: (real) => ({ put: (...given) => checked("store", () => real.put(...given)) }),
      catalog: (real) => ({
        commit: (stamp, change, above) =>
          real.commit(
            stamp,
            (...given) => {
              const writes = change(...given);
              if (writes.some(({ collection }) => /^(layer|changelog)\//.test(collection))) check("results");
              for (const { collection, id } of writes) if (collection.startsWith("failure/")) written.push(id);
              return writes;
            },
            above,
          ),
      }),
    },
  });
  return { project, down, written, observer: await project.another() };
}

async function failuresIn(app: Continuum) {
  const { streams, jobs } = await app.status();
  return [...streams, ...jobs].flatMap(({ name, failures }) => failures.map((failure) => ({ name, ...failure })));
}

test("another process sees each read, job and archive step that keeps failing, until it works again", async () => {
  const { project, down, written, observer } = await faulty("unavailable");
  const failing = () => eventually(async () => (await failuresIn(observer)).map(({ doing }) => doing));
  await project.live(async () => {
    Object.assign(down, { store: true, results: true });
    await project.app.append(pings, [ping]);
    await failing().toEqual(['archiving "pings"', 'refreshing "one"', 'refreshing "two"']);
    Object.assign(down, { store: false, results: false, log: true });
    await project.app.append(pings, [ping]);
    await eventually(() => failuresIn(observer)).toEqual([
      {
        name: "pings",
        doing: 'reading "pings"',
        since: expect.stringMatching(/^2026-06-01T00/),
        message: "The log said no. Ask nicely.",
        retrying: true,
      },
    ]);
    expect(describeStatus(await observer.status())).toMatch(/reading "pings" keeps failing, since .*The log said no/);
    down.log = false;
    await failing().toEqual([]);
  });
  // However many tries failed, each of the four was written once and cleared once.
  expect(written).toHaveLength(8);
});

test("what a run --once ended on stays, with its first time, until a run gets past it", async () => {
  const { project, down, observer } = await faulty("invalid");
  await project.app.append(pings, [ping]);
  down.log = true;
  await expect(project.run()).rejects.toThrow("The log said no");
  expect(describeStatus(await observer.status())).toMatch(/reading "pings" was failing when its run ended.*said no/);

  Object.assign(down, { log: false, results: true });
  await expect(project.run()).rejects.toThrow("The results said no");
  const first = await failuresIn(observer);
  expect(first).toMatchObject(["one", "two"].map((name) => ({ name, retrying: false })));
  project.clock.skip(3_600_000);
  await expect(project.run()).rejects.toThrow("The results said no");
  expect(await failuresIn(observer)).toEqual(first);

  down.results = false;
  await project.run();
  expect(await failuresIn(observer)).toEqual([]);
});

test("a failure outlasts its run, and the next live run clears it", async () => {
  const { project, down, observer } = await faulty("unavailable");
  down.log = true;
  await project.live(() => eventually(() => failuresIn(observer)).toMatchObject([{ retrying: true }]));
  expect(await failuresIn(observer)).toMatchObject([{ doing: 'reading "pings"', retrying: false }]);
  await project.live(() => eventually(() => failuresIn(observer)).toEqual([]), observer);
});

test("a partition that can't be reached is a failure of its stream", async () => {
  const partitions = [{ partition: 0, unreachable: "It has no leader." }];
  const project = await testProject({
    jobs,
    faults: { log: () => ({ describe: async () => ({ id: "topic", partitions }) }) },
  });
  await project.run();
  expect(await failuresIn(project.app)).toMatchObject([
    { doing: 'reading partition 0 of "pings"', since: null, message: "It has no leader." },
  ]);
});

test("a backlog's failure is over once more of it has been read, though the rest is still to come", async () => {
  const project = await testProject({ jobs });
  const catalog = new Catalog(await sqlite().connect(project), () => "project");
  onTestFinished(() => catalog.database.close());
  const note = { doing: 'reading the backlog of "pings"', message: "Down.", since: 1000, notedAt: 2000 };
  const afterReadAt = async (at: number) => {
    await catalog.commit((draft) => {
      draft.put("failure", note.doing, note, "pings");
      updateStream(draft, "pings", () => ({ recovery: { rate: 1, at } }));
    });
    return failuresIn(project.app);
  };
  expect([await afterReadAt(500), await afterReadAt(3000)]).toMatchObject([[{ message: "Down." }], []]);
});

test("health returns once a lease that could not be taken is held", async () => {
  let isDown = true;
  const project = await testProject({
    jobs,
    faults: {
      catalog: (real) => ({
        commit: (stamp, change, above) =>
          real.commit(
            stamp,
            (...given) => {
              const writes = change(...given);
              if (isDown && writes.some(({ collection }) => collection === "lease"))
                throw new ContinuumError("unavailable", { problem: "The catalog said no.", remedy: "Wait." });
              return writes;
            },
            above,
          ),
      }),
    },
  });
  const { url } = await project.app.serve({ port: 0 });
  const problems = async () => (await (await fetch(`${url}/healthz`)).json()).problems.join();
  await project.live(async () => {
    await eventually(() => project.warnings.join()).toMatch(/before taking .* again/);
    project.clock.skip(121_000);
    expect(await problems()).toMatch(/taking .* has failed. The catalog said no/);
    isDown = false;
    await eventually(problems).toBe("");
  });
});

test("a job's first compaction is tried again if the store refuses it, and doesn't end the run", async () => {
  let isRefusing = false;
  const store = (real) => ({
    async put(key, file) {
      if (isRefusing && key.startsWith("jobs/")) throw invalid("The store said no.", "Check the credentials.");
      return real.put(key, file);
    },
  });
  const counted = await counting({ faults: { store } });
  await counted.project.live(async () => {
    await counted.put(0, 1);
    await eventually(() => counted.window(0)).toMatch(/^1 /);
    isRefusing = true;
    setLimits({ inlineBytesMax: 0, patchesMax: 0 });
    await counted.put(0, 2);
    await eventually(() => counted.project.warnings.join()).toMatch(/before folding the results .* The store said no/);
    isRefusing = false;
    await counted.put(0, 3);
    await eventually(() => counted.window(0)).toMatch(/^3 /);
  });
});
