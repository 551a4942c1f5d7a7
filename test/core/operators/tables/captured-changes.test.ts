import { defineAggregate, job, stream, sum, t, table } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { at } from "./prices.ts";

/** Each message is just what a format makes of one. */
const format = {
  kind: "format",
  identity: "changes",
  capturesChanges: true,
  decode: async (messages) => messages.map(({ value }) => JSON.parse(Buffer.from(value).toString())),
};
const columns = { id: t.int(), state: t.string(), size: t.int(), at: t.timestamp().fromTimestamp() };
const tickets = table("tickets", { columns, key: "id", time: "at", format, deleted: (row) => row.state.eq("closed") });
const visits = stream("visits", { columns: { id: t.int(), at: t.timestamp() }, time: "at" });
const sizes = job(
  "sizes",
  tickets.select(({ size }) => ({ size })),
);
const seen = job(
  "seen",
  visits.join("ticket", tickets, { on: { id: "id" } }).select(({ ticket }) => ({ size: ticket.size })),
);

function send(project, time, row, change = {}, key = undefined) {
  const decoded = { json: JSON.stringify(row), change: { kind: "write", at: at(time).getTime(), ...change } };
  return project.log.append("tickets", [[{ key, value: JSON.stringify(decoded) }]]);
}

describe.each(["tick", "bulk"])("by %s", (path) => {
  test("a row stays deleted when a change leaves the column that deletes it as it was", async () => {
    const project = await testProject({ jobs: [sizes, seen] });
    await send(project, "10:00", { id: 1, state: "closed", size: 1 });
    await send(project, "10:00", { id: 2, state: "open", size: 2 });
    await send(project, "10:10", { id: 1, size: 10 }, { unchanged: ["state"] });
    await send(project, "10:10", { id: 2, size: 20 }, { unchanged: ["state"] });
    await project.app.append(
      visits,
      [1, 2].map((id) => ({ id, at: at("10:20") })),
    );
    expect((await runBy(project, path)).at(-1)).toBe(path);
    expect(await project.app.query(sizes)).toMatchObject([{ size: 20 }]);
    expect(await project.app.query(seen)).toMatchObject([{ size: 20 }]);
  });

  test("an unchanged column with no earlier value is null to later steps, whatever its type", async () => {
    const counted = defineAggregate({ returns: t.int(), start: () => 0, add: (n) => n + 1, finish: (n) => n });
    const totals = job(
      "totals",
      tickets.groupBy().aggregate(({ size }) => ({ sizes: counted(size), total: sum(size) })),
    );
    const project = await testProject({ jobs: [sizes, totals] });
    await send(project, "10:00", { id: 1, state: "open" }, { unchanged: ["size"] });
    await runBy(project, path);
    expect(await project.app.query(sizes)).toMatchObject([{ size: null }]);
    expect(await project.app.query(totals)).toMatchObject([{ sizes: 0, total: null }]);
  });

  test("a write that calls its key unchanged is rejected, since it names no row", async () => {
    const project = await testProject({ jobs: [sizes] });
    await send(project, "10:00", { state: "open", size: 1 }, { unchanged: ["id"] });
    await runBy(project, path);
    expect(await project.app.query(sizes)).toEqual([]);
    expect((await project.app.rejects(tickets)).rejects).toMatchObject([{ reason: expect.stringContaining('"id"') }]);
  });

  test("a delete for which the format gives no key goes by its message's", async () => {
    const project = await testProject({ jobs: [sizes] });
    await send(project, "10:00", { id: 1, state: "open", size: 1 });
    await send(project, "10:00", { id: 2, state: "open", size: 2 });
    await send(project, "10:10", {}, { kind: "delete" }, "1");
    await runBy(project, path);
    expect(await project.app.query(sizes)).toMatchObject([{ size: 2 }]);
  });

  test("the first rows of a snapshot are not said to be far ahead of 1970", async () => {
    const project = await testProject({ jobs: [sizes] });
    await send(project, "10:00", { id: 1, state: "open", size: 1 }, { kind: "snapshot" });
    await runBy(project, path);
    expect(await project.app.query(sizes)).toMatchObject([{ size: 1 }]);
    expect(project.warnings).toEqual([]);
  });
});
