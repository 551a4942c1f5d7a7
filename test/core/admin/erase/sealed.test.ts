import { effect, job, sum, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { day, jobsOf, openBooks, salesOf } from "../../engine/seal/books.ts";
import { choosySink } from "../../engine/sinks/choosy-sink.ts";
import { findValue } from "../../find-value.ts";

const ann = "ann@example.com";
const erase = (app, options) => app.erase("sales", { where: { shop: ann }, ...options });

test("sealed rows keep an erased person until asked, and then no file does, and every seal still verifies", async () => {
  const { sink, state } = choosySink(() => false);
  const called = [];
  const sinks = [sink, effect("bill", { when: "complete" }, ({ total }) => void called.push(total))];
  const { project, sell, rows, adjustments } = await openBooks(jobsOf({ sinks }));
  const { app } = project;
  await sell(`1 ${ann} 10`, "1 b 5", "2 b 1", "3 b 1", "4 b 1");
  await app.seal("daily", { to: day(3) });
  await sell(`2 ${ann} 7`, "1 b 1");
  await app.seal("daily", { to: day(4) });
  await app.seal("booked", { to: day(4) });
  const [sealed, booked, calls] = [await rows(), await rows("booked"), called.length];

  expect((await erase(app, {})).jobs[0]).toMatchObject({ sealed: [{ from: day(1) }], changesSealed: false });
  expect((await erase(app, { yes: true })).jobs).toMatchObject([{ sealedRows: 2 }, { sealedRows: 0 }]);
  expect([await rows(), await rows("booked")]).toEqual([sealed, booked]);
  expect(await adjustments()).toEqual([`${ann} removed 10 undefined by erasure`, "b changed 5 6 by records"]);

  const { jobs } = await erase(app, { yes: true, sealed: true });
  expect(jobs).toMatchObject([{ sealedRows: 2, changesSealed: true }, { sealedRows: 1 }]);
  expect(await findValue(ann, project.directory)).toEqual([]);
  expect(await rows()).toEqual(["1 b 5 sealed", "2 b 1 sealed", "3 b 1 sealed", "4 b 1 provisional"]);
  expect(await rows("booked")).toEqual(["3 b records 1 sealed"]);
  expect(await adjustments()).toEqual(["b changed 5 6 by records"]);
  expect([...state.rows.values()].map(({ shop }) => shop)).toEqual(["b", "b", "b", "b"]);
  expect(called).toHaveLength(calls);
  expect((await app.seals("daily")).seals.map(({ action }) => action)).toEqual(["seal", "seal", "erase", "reseal"]);
  expect(await app.verify()).toMatchObject({ faults: [], jobs: [{ sealsChecked: 2 }, { sealsChecked: 1 }] });
});

test("sealed rows whose records have expired are deleted by the value that they carry", async () => {
  confirmAtOnce();
  const { project, sell, rows } = await openBooks(jobsOf({ sales: salesOf({ archive: { keep: "5d" } }) }));
  await sell(`1 ${ann} 10`, "1 b 5", "2 b 1");
  await project.app.seal("daily", { to: day(2) });
  await sell(`1 ${ann} 1`);
  await project.app.archive();
  await sell("20 b 1");
  await project.run();

  await erase(project.app, { yes: true, sealed: true });
  expect(await findValue(ann, project.directory)).toEqual([]);
  expect((await rows())[0]).toBe("1 b 5 sealed");
  expect(await project.app.verify()).toMatchObject({ faults: [], jobs: [{ sealsChecked: 1 }, {}] });
});

test("a sealed total loses only the erased records, and other people's adjustments to it are still billed", async () => {
  const sales = salesOf();
  const daily = job(
    "daily",
    sales.window(tumbling("1d")).aggregate(({ cents }) => ({ total: sum(cents) })),
  );
  const owed = daily
    .adjustments()
    .groupBy("cause")
    .aggregate(({ total, sign }) => ({ total: sum(total.mul(sign)) }));
  const { project, sell } = await openBooks([daily, job("owed", owed)]);
  const { app } = project;
  await sell(`1 ${ann} 100`, "1 bob 10", "2 bob 1");
  await app.seal(daily, { to: day(2) });
  await sell("1 bob 1000");

  await erase(app, { yes: true, sealed: true });
  await sell("1 bob 5");
  expect(await findValue(ann, project.directory)).toEqual([]);
  expect(await app.query(daily, { to: day(2) })).toMatchObject([{ total: 10, _status: "sealed" }]);
  expect(await app.query("owed")).toMatchObject([{ total: 1005 }]);
  expect((await app.adjustments(daily)).rows).toMatchObject([{ after: { total: 1015 }, cause: "records" }]);
  expect((await erase(app, { yes: true })).jobs[0].sealedRows).toBe(0);
  expect((await app.verify()).faults).toEqual([]);
});
