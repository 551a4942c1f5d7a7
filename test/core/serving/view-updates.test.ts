import { expect, onTestFinished, test, vi } from "vitest";
import { LiveView } from "../../../core/serving/views/live-view.ts";
import { eventStream, eventually, put } from "../counting.ts";
import { testProject } from "../project.ts";

const events = eventStream("events", { lateness: "2s" });
const sessions = { stream: "events", window: { session: "5s" }, aggregates: { n: { fn: "count" } } };

test("a session that a late record takes past the frontier is never shown as complete", async () => {
  const project = await testProject({ streams: [events] });
  const shown = new Set();
  await project.live(async () => {
    const view = await project.app.view(sessions);
    const stop = new AbortController();
    const following = (async () => {
      for await (const { rows } of view.updates({ signal: stop.signal }))
        shown.add(rows.map(({ n, _status }) => `${n} ${_status}`).join());
    })();
    await put(project.log, "events", 0, [0]);
    await eventually(() => shown).toContain("1 provisional");
    await put(project.log, "events", 0, [8]);
    await eventually(() => shown).toContain("1 complete,1 provisional");
    await put(project.log, "events", 0, [4]);
    await eventually(() => shown).toContain("3 provisional");
    stop.abort();
    await following;
  });
  expect(shown).not.toContain("3 complete");
});

test("a view's readers are told when its project closes", async () => {
  const project = await testProject({ streams: [events] });
  const updates = (await project.app.view(sessions)).updates()[Symbol.asyncIterator]();
  await updates.next();
  const ending = expect(updates.next()).rejects.toThrow("its project was closed");
  await project.app.close();
  await ending;
});

test("a reader is told of a view's end that comes just before its first rows do", { timeout: 20_000 }, async () => {
  const project = await testProject({ streams: [events] });
  const view = await project.app.view(sessions);
  const { current } = LiveView.prototype;
  const stoppingLast = vi.spyOn(LiveView.prototype, "current").mockImplementation(async function (signal) {
    const published = await current.call(this, signal);
    await this.stopWithProject();
    return published;
  });
  onTestFinished(() => stoppingLast.mockRestore());
  const updates = view.updates()[Symbol.asyncIterator]();
  expect((await updates.next()).value.rows).toEqual([]);
  await expect(updates.next()).rejects.toThrow("its project was closed");
});
