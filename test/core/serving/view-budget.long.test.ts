import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { counted, projectWith, refusal, ticks } from "./counted-ticks.ts";
import { tick } from "./ticks.ts";

function bytesIn(folder) {
  const sizeOf = (file) => statSync(join(folder, file), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(folder, { recursive: true }).reduce((sum, file) => sum + sizeOf(file), 0);
}

test("on default settings, three views too large to foresee stay within the disk budget while a job goes on", async () => {
  let sent = 2900;
  const { app, root, send } = await projectWith(ticks(sent, (at) => `S${at}`));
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
    await send([tick("S0", 0)]);
    expect((await (await fetch(`${url}/v1/jobs/total/rows`)).json()).rows).toMatchObject([{ ticks: ++sent }]);
    expect(bytesIn(root)).toBeLessThan(1.25 * 2 ** 30);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  for (const { reason } of await ends) expect(reason.remedy).toContain("views.budget");
});

test("when one view's state fills the disk, that view is stopped, and not the one that found it full", async () => {
  const latest = { stream: "east", groupBy: ["price"], aggregates: { symbol: { fn: "last", column: "symbol" } } };
  const project = await projectWith(ticks(1), { memory: "24MiB", disk: "4MiB" });
  const growing = await project.app.view(latest);
  const ordinary = await project.app.view(counted);
  let stopped: Error | undefined;
  for (let round = 1; !stopped && round <= 60; round++) {
    await project.send(ticks(500, (at) => `${round} ${at}`.padEnd(3000)));
    expect((await ordinary.snapshot()).rows).toMatchObject([{ ticks: 1 + 500 * round }]);
    stopped = await growing.snapshot().then(
      () => undefined,
      (error) => error,
    );
  }
  expect(stopped).toMatchObject(refusal(/this one keeps the most/, "disk"));
});
