import { count, job } from "continuum-pipeline";
import { expect, test } from "vitest";
import { eventStream, eventually, fault, put } from "../counting.ts";
import { testProject } from "../project.ts";

test("records that are read again after a failed tick count once", async () => {
  const events = eventStream("events");
  const flow = events.groupBy().aggregate(() => ({ n: count() }));
  // The job holds its changes back, so it attaches again before the head has read the records a second time.
  const total = job("total", flow, { freshness: [{ every: "3s" }] });
  let failuresLeft = 0;
  const catalog = (real) => ({
    commit(stamp, decide, above) {
      const decideOrFail = (...given) => {
        const writes = decide(...given);
        if (writes.some(({ collection }) => collection.startsWith("read/")) && failuresLeft-- > 0) throw fault();
        return writes;
      };
      return real.commit(stamp, decideOrFail, above);
    },
  });
  const project = await testProject({ jobs: [total], faults: { catalog } });
  const counted = async () => (await project.app.query(total))[0]?.n ?? 0;
  await project.live(async () => {
    await put(project.log, "events", 0, [1]);
    await eventually(counted).toBe(1);
    failuresLeft = 1;
    await put(project.log, "events", 0, [2]);
    await eventually(counted).toBeGreaterThan(1);
    expect(await counted()).toBe(2);
  });
});
