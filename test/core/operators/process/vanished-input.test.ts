import { embeddedLog, job, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { Deployment, eventually, live, segments, streamStatus } from "../../deployment.ts";
import { hour, readings } from "../../readings.ts";

const reading = (hours, value) => ({ sensor: "s", value, at: hour(hours) });

/** A running total of hourly sums. */
function running(source) {
  const flow = source
    .window(tumbling("1h"))
    .aggregate(({ value }) => ({ value: sum(value) }))
    .process("running", {
      columns: { total: t.int() },
      onEvent({ value }, state, emit) {
        state.set("total", (state.get("total") ?? 0) + value);
        emit({ total: state.get("total") });
      },
    });
  return job("running", flow, { freshness: [{ every: "0ms" }] });
}

const rowsOf = async (app) => (await app.query("running")).map(({ total, _status }) => `${total} ${_status}`);

test("a late record for an expired window leaves its call alone, and makes what follows a gap", async () => {
  confirmAtOnce();
  const deployment = new Deployment();
  const config = { jobs: [running(readings({ archive: { keep: "3h", segmentAge: "0s" } }))] };
  const first = await deployment.open(config);
  await live(first, async () => {
    await first.append("readings", [reading(0.5, 1), reading(1.5, 10)]);
    await eventually(() => segments(first)).toHaveLength(1);
    await first.append("readings", [reading(6.5, 100)]);
    await eventually(() => segments(first)).toMatchObject([{ from: hour(6.5).toISOString() }]);
    await eventually(() => rowsOf(first)).toEqual(["1 complete", "11 complete", "111 provisional"]);
  });

  const app = await deployment.open(config);
  await app.append("readings", [reading(1.6, 20), reading(7.5, 1000)]);
  await app.run({ once: true });
  expect(await rowsOf(app)).toEqual(["1 complete", "11 gap", "111 gap", "1111 gap"]);
});

test("a window that lost a record keeps its call until the loss is accepted, and is then called once", async () => {
  const deployment = new Deployment();
  const config = { log: embeddedLog({ partitions: 1 }), jobs: [running(readings())] };
  const add = async (...rows) => {
    const app = await deployment.open(config);
    await app.append("readings", rows);
    await app.run({ once: true });
    return app;
  };
  await add(reading(0.1, 1));
  await (await deployment.connect(embeddedLog())).trim("readings", 0, 1);
  const app = await add(reading(0.2, 10), reading(1.1, 100));
  expect((await streamStatus(app)).holes).toMatchObject([{ kind: "lost" }]);
  expect(await rowsOf(app)).toEqual(["1 gap", "101 gap"]);

  await app.catalog("readings", { accept: true });
  await add(reading(0.3, 20));
  expect(await rowsOf(app)).toEqual(["30 complete", "130 provisional"]);
});
