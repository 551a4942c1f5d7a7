import { ContinuumError, sqlite } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { allTime } from "../../../core/base/time/ranges.ts";
import { Catalog } from "../../../core/catalog/catalog.ts";
import { jobIn } from "../../../core/catalog/job/read.ts";
import { invalidateResults } from "../../../core/catalog/job/transitions.ts";
import { jobLease } from "../../../core/catalog/leases.ts";
import { streamIn } from "../../../core/catalog/stream/read.ts";
import { viewJobName } from "../../../core/catalog/views.ts";
import { floorOfLogs, isAboveFloor } from "../../../core/serving/views/view-floor.ts";
import { eventually } from "../deployment.ts";
import { testProject } from "../project.ts";
import { setLimits } from "../set-limits.ts";
import { counted, east } from "./counted-ticks.ts";
import { tick } from "./ticks.ts";

const refuse = () => Promise.reject(new ContinuumError("unavailable", { problem: "It is down.", remedy: "Wait." }));
const stale = { status: "stale", rows: [{ ticks: 1, _status: "stale" }] };

/**
 * A view has counted one record. Another process then takes it over, and may have shown its clients a second record. The
 * catalog knows that record's offset, but no commit says that it has been read.
 */
async function withAnotherOwner(body) {
  setLimits({ viewWaitMsMax: 300, idlePollMs: 100 });
  const log = { canRead: true, describe: undefined };
  const faults = (real) => ({
    read: (request, into) => (log.canRead ? real.read(request, into) : refuse()),
    describe: async (topic) => (log.describe ?? ((state) => state))(await real.describe(topic)),
  });
  const project = await testProject({ streams: [east], faults: { log: faults } });
  const database = await sqlite().connect(project);
  onTestFinished(() => database.close());
  const catalog = new Catalog(database, () => "test");
  await project.app.append(east, [tick("A", 1)]);
  await project.run();
  const view = await project.app.view(counted);
  await eventually(() => view.snapshot()).toMatchObject({ status: "provisional", rows: [{ ticks: 1 }] });

  await project.live(async () => {
    log.canRead = false;
    await project.app.append(east, [tick("A", 2)]);
    await eventually(async () => streamIn(await catalog.snapshot(), "east").holes).toHaveLength(1);
    const name = jobLease({ name: viewJobName(view.id) });
    const own = catalog.latest.get("lease", name);
    const setLease = (lease) => catalog.commit((draft) => draft.put("lease", name, lease));
    await setLease({ ...own, owner: "other", machine: "elsewhere" });
    // This has the process see the new owner.
    await project.app.status();
    await body({ view, log, catalog, takeBack: () => setLease(own) });
  });
}

test("a view that may be behind what its owner has shown is given as stale", () =>
  withAnotherOwner(async ({ view }) => expect(await view.snapshot()).toMatchObject(stale)));

test("a process that had a view before its last owner did waits for what that owner may have shown", () =>
  withAnotherOwner(async ({ view, log, takeBack }) => {
    await takeBack();
    expect(await view.snapshot()).toMatchObject(stale);
    log.canRead = true;
    await eventually(() => view.snapshot()).toMatchObject({ status: "provisional", rows: [{ ticks: 2 }] });
  }));

test.each([
  ["is down", refuse],
  ["can't reach a partition", (topic) => ({ ...topic, partitions: [{ partition: 0, unreachable: "No leader." }] })],
])("after a crash a view is stale while the log %s", (_, describe) =>
  withAnotherOwner(async ({ view, log, takeBack }) => {
    log.describe = describe;
    await takeBack();
    expect(await view.snapshot()).toMatchObject(stale);
  }),
);

test("rows that wait to be computed again are no newer than they were", () =>
  withAnotherOwner(async ({ view, catalog }) => {
    const job = { name: viewJobName(view.id), version: view.id };
    const { snapshot } = await catalog.commit((draft) => invalidateResults(draft, job, [allTime]));
    expect(jobIn(snapshot, job).slices).toMatchObject([{ coverage: null }]);
    const hasRecords = (to) =>
      isAboveFloor(snapshot, job, { times: [allTime], included: { east: { "1/0": [{ from: 0, to }] } } });
    expect([hasRecords(1), hasRecords(2)]).toEqual([true, false]);
  }));

test("a process whose run stands by waits for the log's records, though the last run has given up the stream", async () => {
  const project = await testProject({ streams: [east] });
  await project.app.append(east, [tick("A", 1)]);
  await project.run();
  await project.app.append(east, [tick("A", 2)]);
  const { runtime } = project.internals;
  const withoutLease = {
    get: (kind, ...rest) => (kind === "lease" ? undefined : runtime.catalog.latest.get(kind, ...rest)),
  };
  const job = { plan: { kind: "scan", stream: east.spec } };
  const floor = async () => (await floorOfLogs({ ...runtime, catalog: { latest: withoutLease } }, job, true)).included;
  expect(await floor()).toEqual({});
  await project.live(() => eventually(floor).toEqual({ east: { "1/0": [{ from: 0, to: 2 }] } }));
  expect(await floor()).toEqual({});
});
