import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { job } from "continuum-pipeline";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../../connectors/system-clock/system-clock.ts";
import { readerLease, revokeLease, takeLease } from "../../../core/catalog/leases.ts";
import { Snapshot } from "../../../core/catalog/snapshot.ts";
import { Ticker } from "../../../core/scheduler/tick/ticker.ts";
import { countPerTen, eventStream, eventually, message, pausePoint, put } from "../counting.ts";
import { testProject } from "../project.ts";
import { counted, east } from "../serving/counted-ticks.ts";
import { tick } from "../serving/ticks.ts";
import { setLimits } from "../set-limits.ts";

/** A store whose uploads under a prefix wait until `upload` is released. */
function pausedUploads(prefix) {
  const upload = pausePoint();
  const store = (real) => ({
    put: (key, file) => (key.startsWith(prefix) ? upload.pass() : Promise.resolve()).then(() => real.put(key, file)),
  });
  return { upload, store };
}

test("a view that starts between a record's read and its commit counts that record", async () => {
  const project = await testProject({ streams: [east] });
  const delivered = vi.spyOn(Ticker.prototype, "deliver");
  await project.live(async () => {
    await project.app.append(east, [tick("A", 1)]);
    await eventually(async () => (await project.app.query("east")).length).toBe(1);
    await systemClock.sleep(300);
    // No job waits for the next record, so it stays staged for this long.
    setLimits({ unhurriedTickMs: 1500 });
    delivered.mockClear();
    await project.app.append(east, [tick("A", 2)]);
    await eventually(() => delivered.mock.calls.length).toBe(1);
    const view = await project.app.view(counted);
    await view.snapshot();
    await eventually(async () => (await project.app.query("east")).length).toBe(2);

    setLimits({ unhurriedTickMs: 40 });
    await project.app.append(east, [tick("A", 3)]);
    await eventually(async () => (await project.app.query("east")).length).toBe(3);
    expect((await view.snapshot()).rows).toMatchObject([{ ticks: 3 }]);
  });
  delivered.mockRestore();
});

test("so does a job that attaches while that commit is under way", async () => {
  const events = eventStream("events");
  const commit = pausePoint();
  let whileCommitting: (() => void) | undefined;
  const catalog = (real) => ({
    async commit(...given) {
      const hold = whileCommitting;
      whileCommitting = undefined;
      const result = await real.commit(...given);
      hold?.();
      if (hold) await commit.pass();
      return result;
    },
  });
  const counts = job("counts", countPerTen(events));
  const project = await testProject({ jobs: [counts], faults: { catalog } });
  await put(project.log, "events", 0, [1]);
  await project.run();
  const subscribed = vi.spyOn(Ticker.prototype, "subscribe");
  onTestFinished(() => subscribed.mockRestore());

  await project.live(async () => {
    await eventually(() => subscribed.mock.calls[0]?.[0].attachment).toBeDefined();
    await systemClock.sleep(300);
    const [liveJob] = subscribed.mock.calls[0];
    // It misses the record, as if it had subscribed only after the read.
    vi.spyOn(liveJob, "receive").mockImplementationOnce(() => {
      liveJob.restart();
      vi.spyOn(liveJob, "attach").mockImplementation(async () => {});
      whileCommitting = () => liveJob.attach.mockRestore();
      project.internals.runtime.ticker.now(liveJob);
    });
    await put(project.log, "events", 0, [2]);
    try {
      await eventually(() => commit.arrived).toBe(true);
      await liveJob.attach([0]);
    } finally {
      commit.release();
    }
    await put(project.log, "events", 0, [3]);
    await eventually(() => project.app.query(counts)).toMatchObject([{ n: 3 }]);
  });
});

test("a job that attaches after a slow refresh takes in the backlog that was read meanwhile", async () => {
  setLimits({ liveRows: 0, inlineBytesMax: 0, headOffsets: 1, liveOffsetsMax: 1 });
  const events = eventStream("events");
  const project = await testProject({ streams: [events] });
  await put(project.log, "events", 0, [1]);
  await project.run();
  const { upload, store } = pausedUploads("jobs/");
  const app = await project.another({ jobs: [job("counts", countPerTen(events))], faults: { store } });
  await project.live(async () => {
    try {
      await eventually(() => upload.arrived).toBe(true);
      // The head reads the last of these, and then the backlog's reader the others.
      await put(project.log, "events", 0, [2, 3, 4]);
      await eventually(() => project.app.query(events)).toHaveLength(4);
    } finally {
      upload.release();
    }
    await eventually(() => app.query("counts")).toMatchObject([{ n: 4 }]);
  }, app);
});

test("a job takes in the records of a commit that has the stamp of a tick which wrote nothing", async () => {
  const events = eventStream("events");
  const { upload, store } = pausedUploads("streams/");
  const project = await testProject({ jobs: [job("counts", countPerTen(events))], faults: { store } });
  await put(project.log, "events", 0, [21]);
  await project.run();
  // While the clock is behind the catalog, each commit is offered the stamp after the last one that was written.
  project.clock.skip(-3_600_000);
  const file = join(project.root, "events.jsonl");
  writeFileSync(file, message(1));
  const subscribed = vi.spyOn(Ticker.prototype, "subscribe");
  onTestFinished(() => subscribed.mockRestore());

  await project.live(async () => {
    const ingested = project.app.ingest("events", [file], { archive: true });
    try {
      await eventually(() => upload.arrived && subscribed.mock.calls.length > 0).toBe(true);
      const [liveJob] = subscribed.mock.calls[0];
      // A job marks the first tick after a restart, whether or not that has any records for it.
      liveJob.restart();
      await eventually(() => liveJob.attachment).toBeDefined();
      await project.internals.runtime.ticker.flush(liveJob);
    } finally {
      upload.release();
    }
    await ingested;
    await eventually(() => project.app.query("counts")).toMatchObject([{ n: 1 }, { n: 1 }]);
  });
});

test("a job attaches when another process stops reading its stream, although no record has come", async () => {
  const events = eventStream("events");
  const project = await testProject({ jobs: [job("counts", countPerTen(events))] });
  await put(project.log, "events", 0, [1]);
  await project.run();
  const { catalog, host } = project.internals.runtime;
  const lease = readerLease(events, 1);
  await catalog.commit((draft) => takeLease(draft, lease, "another", { ...host, machine: "elsewhere" }));
  const subscribed = vi.spyOn(Ticker.prototype, "subscribe");
  onTestFinished(() => subscribed.mockRestore());

  await project.live(async () => {
    // A change to the stream or the job would cause a refresh, and so an attachment. Those of the start must be over.
    await systemClock.sleep(1000);
    const [liveJob] = subscribed.mock.calls[0];
    expect(liveJob.attachment).toBeUndefined();

    await catalog.commit((draft) => revokeLease(draft, lease));
    await eventually(() => liveJob.attachment).toBeDefined();
  });
});

test("a subscriber that joins during a tick fails with a head whose write has", async () => {
  const late = { streams: ["east"], receive() {}, write() {}, failed: vi.fn() };
  const catalog = {
    async commit(change) {
      change(new Snapshot().draft(1));
      // Whatever the head gives it from here on is dropped with the head's failure.
      ticker.subscribe(late);
      return { snapshot: new Snapshot() };
    },
  };
  const ticker = new Ticker({ catalog, clock: systemClock });
  const error = new Error("The topic was just created again.");
  const head = {
    streams: ["east"],
    hasStaged: true,
    write() {
      throw error;
    },
  };
  ticker.addHead(head);
  await expect(ticker.flush(head)).rejects.toBe(error);
  expect(late.failed).toHaveBeenCalledWith(error);
});
