import { count, job, stream, sum, t, tumbling } from "continuum-pipeline";
import { beforeEach, expect, test } from "vitest";
import { describeCatalog } from "../../../../app/cli/wording/catalog.ts";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { Deployment } from "../../deployment.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { hour } from "../../readings.ts";

beforeEach(confirmAtOnce);

const paid = (hours, cents = 1) => ({ at: hour(hours), cents });
const source = (more = {}) =>
  stream("paid", {
    columns: { at: t.timestamp(), cents: t.int(), ...more },
    time: "at",
    lateness: "0s",
    archive: { keep: "5h" },
  });

function balance({ input = source(), factor = 1, ...options } = {}) {
  const flow = input.process("balance", {
    columns: { total: t.int() },
    onEvent({ cents }, state, emit) {
      state.set("total", (state.get("total") ?? 0) + factor * cents);
      emit({ total: state.get("total") });
    },
  });
  return job("balance", flow, { version: String(factor), ...options });
}

/** Four payments, of which the first two have expired. `deploy` runs a version with some more. */
async function expired(first = balance()) {
  const deployment = new Deployment();
  const deploy = async (subject, ...rows) => {
    const app = await deployment.open({ jobs: [subject] });
    await app.append("paid", rows);
    await app.run({ once: true });
    return (await app.query("balance")).map(({ total, _status }) => `${total} ${_status}`);
  };
  await deploy(first, paid(0), paid(2));
  const app = await deployment.open({ jobs: [first] });
  await app.archive();
  await deploy(first, paid(10), paid(11));
  expect(await app.query("paid")).toHaveLength(2);
  return { deployment, deploy, app };
}

test("a new version is given the expired records again, so its state is whole and a late record revises it", async () => {
  const { deploy, deployment } = await expired();
  const doubled = balance({ factor: 2 });
  expect(await deploy(doubled)).toEqual(["1 outdated", "2 outdated", "3 outdated", "8 provisional"]);
  expect(await deploy(doubled, paid(1, 50))).toEqual([
    "1 outdated",
    "102 complete",
    "104 complete",
    "106 complete",
    "108 provisional",
  ]);
  expect(deployment.complaints).toEqual([]);
});

test("a re-run is refused, and a rebuild takes its place, with a new column and a late record too", async () => {
  const distinct = (from) => from.distinct({ by: "at", within: "1s" });
  const { deploy, app } = await expired(balance({ input: distinct(source()) }));
  await expect(app.rerun("balance", { from: hour(10) })).rejects.toThrow(/can't be re-run.*onChange: "rebuild"/);
  const input = distinct(source({ note: t.string().nullable() }));
  expect(await deploy(balance({ input, factor: 2, onChange: "rebuild" }), paid(10.5, 50))).toEqual([
    "2 complete",
    "4 complete",
    "6 complete",
    "106 complete",
    "108 provisional",
  ]);
});

test("if the steps before it change, settled rows stay whatever comes, and none that lack state is complete", async () => {
  const { deploy, deployment } = await expired();
  const filtered = balance({ input: source().where(({ cents }) => cents.gt(0)) });
  expect(await deploy(filtered)).toEqual(["1 outdated", "2 outdated", "3 outdated", "2 gap"]);
  expect(deployment.complaints).toEqual([expect.stringMatching(/^warn: The state of job "balance" lacks records/)]);
  expect(await deploy(filtered, paid(1, 50), paid(12))).toEqual(["1 outdated", "2 gap", "3 gap", "52 gap", "53 gap"]);
});

test("a job that looks further back than the archive is kept gets a warning, and fails doctor", async () => {
  const deployment = new Deployment();
  const total = source()
    .window(tumbling("1h"))
    .aggregate(() => ({ payments: count() }))
    .groupBy()
    .aggregate((row) => ({ payments: sum(row.payments) }));
  const app = await deployment.open({ jobs: [job("total", total)] });
  await app.run({ once: true });
  const said = expect.stringMatching(/"total" needs all of "paid", whose archive is kept for 5h/);
  expect(deployment.complaints).toEqual([said]);
  expect((await app.doctor()).checks.filter(({ ok }) => !ok)).toMatchObject([{ name: "reach of total", detail: said }]);
});

test("the catalog says which times have expired", async () => {
  const { app } = await expired();
  const report = await app.catalog("paid");
  expect(report.expired).toEqual({ from: hour(0).toISOString(), to: "2024-03-01T02:00:00.001Z", rows: 2 });
  expect(describeCatalog(report)).toMatch(/none: expired +2\n/);
  expect(await app.catalog("paid", { from: hour(3) })).not.toHaveProperty("expired");
});

test("a window that has lost records matches nothing in the inspection of a join after it", async () => {
  const payments = source();
  const invoices = stream("invoices", { columns: { at: t.timestamp(), due: t.int() }, time: "at", lateness: "0s" });
  const daily = payments.window(tumbling("12h")).aggregate(({ cents }) => ({ total: sum(cents) }));
  const settled = invoices.join("settles", daily, {
    on: { due: "total" },
    within: { before: "1h", after: "1h" },
  });
  const app = await new Deployment().open({ jobs: [job("settled", settled)] });
  await app.append("invoices", [{ at: hour(0), due: 7 }]);
  for (const payment of [paid(0, 5), paid(11, 7), paid(14)]) {
    await app.append("paid", [payment]);
    await app.run({ once: true });
    await app.archive();
  }
  expect(await app.query("paid")).toHaveLength(2);
  expect(await app.query("settled")).toEqual([]);
  expect((await app.joins("settled", { state: "matched" })).records).toEqual([]);
  expect((await app.joins("settled", { to: hour(1) })).records).toMatchObject([
    { side: "left", state: "pending", reason: "gap" },
    { side: "right", state: "pending", reason: "gap" },
  ]);
});

test.each(["tick", "bulk"])(
  "by %s, a timer whose row needs an expired partner makes a gap of a later process step",
  async (path) => {
    const input = stream("paid", {
      columns: { at: t.timestamp(), cents: t.int() },
      time: "at",
      lateness: "20h",
      archive: { keep: "5h" },
    });
    const columns = { cents: t.int() };
    const reminders = input
      .process("remind", {
        key: "cents",
        columns,
        onEvent: ({ at }, state) => state.setTimer("due", at.getTime() + 3_600_000),
        onTimer: ({ key }, _, emit) => emit(key),
      })
      .join("first", input, { on: { cents: "cents" }, within: { before: "2h" } })
      .process("pass", { columns, onEvent: ({ cents }, _, emit) => emit({ cents }) });
    const project = await testProject({ jobs: [job("reminders", reminders)] });
    const { app } = project;
    await app.append(input, [paid(0)]);
    await project.run();
    await app.archive();
    await app.append(input, [paid(10, 2)]);
    await project.run();
    await app.archive();
    await project.run();
    expect(await app.query(input), "the first record has expired before its timer fires").toHaveLength(1);

    await app.advance(input, hour(2));
    await runBy(project, path);
    const [{ ranges }] = (await app.status()).jobs;
    expect(
      ranges.find(({ from, to }) => new Date(from ?? 0) <= hour(1) && (!to || hour(1) < new Date(to))),
    ).toMatchObject({ status: "gap" });
  },
);
