import { job } from "continuum-pipeline";
import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import { countPerTen, eventStream, second } from "../../core/counting.ts";
import { pathsTaken } from "../../core/paths.ts";

test("the harness takes what it is sent through a tick, as a live run does", async () => {
  const events = eventStream("events");
  const counts = job("counts", countPerTen(events));
  const app = await harness({ jobs: [counts] });
  onTestFinished(() => app.close());
  const send = (at: number) => pathsTaken(() => app.send(events, [{ at: second(at), k: null, v: null }]));

  expect((await send(1)).at(-1)).toBe("tick");
  expect(await send(12)).toEqual(["tick"]);
  expect(await send(2)).toEqual(["tick"]);
  expect(await app.rows(counts)).toMatchObject([{ n: 2 }, { n: 1 }]);
});
