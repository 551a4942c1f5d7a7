import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { count, job } from "continuum-pipeline";
import { expect, test } from "vitest";
import { budgetedProject } from "./budgeted-project.ts";
import { tick, ticksIn } from "./ticks.ts";

const east = ticksIn("east");

function bytesIn(folder) {
  const sizeOf = (file) => statSync(join(folder, file), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(folder, { recursive: true }).reduce((sum, file) => sum + sizeOf(file), 0);
}

test("on default settings, three views too large to foresee stay within the disk budget while a job goes on", async () => {
  const total = job(
    "total",
    east.groupBy().aggregate(() => ({ ticks: count() })),
  );
  const { app, root } = await budgetedProject({ jobs: [total] });
  let sent = 2900;
  await app.append(
    east,
    Array.from({ length: sent }, (_, at) => tick(`S${at}`, at, at)),
  );
  await app.run({ once: true });
  const { url } = await app.serve({ port: 0 });
  const window = { width: "10000s", step: "1s" };
  const endOf = async (fn) => {
    const view = await app.view({
      stream: "east",
      groupBy: ["symbol"],
      window,
      aggregates: { x: { fn, column: "price" } },
    });
    for await (const { rows } of view.updates()) expect(rows).toEqual([]);
  };
  let isOver = false;
  const ends = Promise.allSettled(["sum", "min", "max"].map(endOf)).finally(() => {
    isOver = true;
  });
  while (!isOver) {
    await app.append(east, [tick("S0", 0)]);
    await app.run({ once: true });
    expect((await (await fetch(`${url}/v1/jobs/total/rows`)).json()).rows).toMatchObject([{ ticks: ++sent }]);
    expect(bytesIn(root)).toBeLessThan(1.25 * 2 ** 30);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  for (const { reason } of await ends) expect(reason.remedy).toContain("views.budget");
});
