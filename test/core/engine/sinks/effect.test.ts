import { effect, type JobOptions, job, stream, t } from "continuum-pipeline";
import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import { SettableClock, testProject } from "../../project.ts";

const columns = { id: t.string(), at: t.timestamp() };
const orders = stream("orders", { columns, time: "at", lateness: "0s" });
const payments = stream("payments", { columns, time: "at", lateness: "0s" });
const at = (id: string, hour: number) => ({ id, at: new Date(Date.UTC(2026, 2, 1, hour)) });

function recorder(name = "note", options: Parameters<typeof effect>[1] = {}) {
  const ids: string[] = [];
  return { ids, sink: effect<{ id: string }>(name, options, ({ id }) => ids.push(id)) };
}

const labelled = (label: string, options: JobOptions<{ id: string }>) =>
  job(
    "labelled",
    orders.map({ id: t.string(), label: t.string() }, ({ id }) => ({ id, label })),
    { ...options, version: label },
  );

test("when complete, it fires once for each order whose time to pay has passed", async () => {
  const { ids, sink } = recorder("remind", { when: "complete" });
  const unpaid = orders
    .join("payment", payments, { on: { id: "id" }, within: { after: "2h" }, type: "left" })
    .where((order) => order.payment.id.isNull());
  const app = await harness({ jobs: [job("unpaid", unpaid, { sinks: [sink] })] });
  onTestFinished(() => app.close());
  await app.send(orders, [at("paid", 0), at("unpaid", 0), at("recent", 4)]);
  await app.send(payments, [at("paid", 1)]);
  expect(ids).toEqual([]);
  await app.settle(at("", 5).at);
  await app.tick("1m");
  expect(ids).toEqual(["unpaid"]);
  await app.settle(at("", 7).at);
  expect(ids).toEqual(["unpaid", "recent"]);
});

test("a call that throws is tried again with the same key after growing pauses, and earlier rows are not", async () => {
  const calls: { id: string; key: string }[] = [];
  const flaky = effect<{ id: string }>("flaky", {}, ({ id }, { idempotencyKey }) => {
    calls.push({ id, key: idempotencyKey });
    if (id === "b" && calls.length < 5) throw new Error("try later");
  });
  const pauses: number[] = [];
  const clock = new SettableClock();
  const { sleep } = clock;
  Object.assign(clock, {
    sleep: (ms: number, signal?: AbortSignal) => (pauses.push(ms) ? sleep(ms, signal) : undefined),
  });
  const project = await testProject({ jobs: [job("copy", orders, { sinks: [flaky] })], clock });
  await project.app.append(orders, [at("a", 0), at("b", 1), at("c", 2)]);
  await project.run();
  expect(calls.map(({ id }) => id)).toEqual(["a", "b", "b", "b", "b", "c"]);
  expect(new Set(calls.map(({ key }) => key)).size).toBe(3);
  expect(pauses.filter((ms) => ms >= 100 && ms < 1000)).toEqual([100, 200, 400]);
});

test("the key is the same after a restart and a change of status", async () => {
  const keys: string[] = [];
  const jobs = (isDown: boolean) => [
    job("copy", orders, {
      sinks: [
        effect("send", {}, (_, { idempotencyKey }) => {
          keys.push(idempotencyKey);
          if (isDown) throw new Error("down");
        }),
      ],
    }),
  ];
  const project = await testProject({ jobs: jobs(true) });
  await project.app.append(orders, [at("a", 0)]);
  await expect(project.run()).rejects.toThrow('Sink "send" of job "copy" failed: down');
  const failed = keys.length;
  await project.app.advance(orders, at("", 5).at);
  await (await project.another({ jobs: jobs(false) })).run({ once: true });
  expect(keys).toEqual(Array(failed + 1).fill(keys[0]));
});

test.each(["always", "complete"] as const)("when %s, neither a re-run nor a rebuild fires it again", async (when) => {
  const { ids, sink } = recorder("alert", { when });
  const project = await testProject({ jobs: [labelled("one", { sinks: [sink] })] });
  await project.app.append(orders, [at("a", 0), at("b", 1)]);
  await project.app.advance(orders, at("", 2).at);
  await project.run();
  await project.app.rerun("labelled");
  await project.run();

  const second = await project.another({ jobs: [labelled("two", { sinks: [sink] })] });
  expect(await second.rerun("labelled")).toMatchObject({ changed: 2 });
  await second.run({ once: true });

  const third = await project.another({ jobs: [labelled("three", { sinks: [sink], onChange: "rebuild" })] });
  await third.append(orders, [at("c", 3)]);
  await third.advance(orders, at("", 4).at);
  await third.run({ once: true });
  expect((await third.query("labelled")).map(({ label }) => label)).toEqual(["three", "three", "three"]);
  expect(ids).toEqual(["a", "b", "c"]);
});

test("a new record fires it even if a re-run is the first to take that record in", async () => {
  const { ids, sink } = recorder();
  const project = await testProject({ jobs: [job("copy", orders, { sinks: [sink] })] });
  await project.app.append(orders, [at("a", 0)]);
  await project.run();
  await project.app.append(orders, [at("b", 1)]);
  await (await project.another({ jobs: [], streams: [orders] })).run({ once: true });
  expect(await project.app.rerun("copy")).toMatchObject({ added: 1 });
  await project.run();
  expect(ids).toEqual(["a", "b"]);
});

test("one added to a job with history fires for that history only if asked", async () => {
  const added = [recorder("plain"), recorder("settled", { when: "complete" }), recorder("all", { history: true })];
  const project = await testProject({ jobs: [job("copy", orders)] });
  await project.app.append(orders, [at("old", 0), at("open", 1)]);
  await project.run();
  const app = await project.another({ jobs: [job("copy", orders, { sinks: added.map(({ sink }) => sink) })] });
  await app.append(orders, [at("new", 2)]);
  await app.advance(orders, at("", 3).at);
  await app.run({ once: true });
  expect(added.map(({ ids }) => ids)).toEqual([["new"], ["open", "new"], ["old", "open", "new"]]);
});

test("the harness calls effects, and leaves other sinks alone", async () => {
  const { ids, sink } = recorder();
  const outside = {
    kind: "sink",
    name: "outside",
    reruns: false,
    connect: () => Promise.reject(new Error("no")),
  } as const;
  const app = await harness({ jobs: [job("copy", orders, { sinks: [sink, outside] })] });
  onTestFinished(() => app.close());
  await app.send(orders, [at("a", 0)]);
  expect(ids).toEqual(["a"]);
});
