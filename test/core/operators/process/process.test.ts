import { type Continuum, effect, job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testProject } from "../../project.ts";
import { balances, minute, pay, payments } from "./accounts.ts";

const rowsOf = async (app: Continuum) => (await app.query("balances")).map(({ id, balance }) => `${id}=${balance}`);

async function send(app: Continuum, ...rows: ReturnType<typeof pay>[]): Promise<void> {
  await app.append(payments, rows);
  await app.run({ once: true });
}

test("a key's records arrive in time order, whatever their partitions and order in the log", async () => {
  const { app } = await testProject({ jobs: [balances().job], partitions: 3 });
  for (const [partition, row] of [pay("a", -5, 3), pay("a", 10, 1), pay("b", 1, 2)].entries())
    await app.append(payments, [row], { partition });
  await app.run({ once: true });
  expect(await rowsOf(app)).toEqual(["a1=10", "b2=1", "a3=5"]);
  const stateAt = async (at?: Date) => (await app.state("balances", { key: "a", at })).entries;
  expect([await stateAt(minute(0)), await stateAt(minute(1)), await stateAt()]).toEqual([
    {},
    { balance: 10 },
    { balance: 5 },
  ]);
});

test("state holds bigints and dates through a restart, and changes only by set", async () => {
  type Kept = { total: bigint; times: Date[]; $: Map<string, Set<number>> };
  const totals = payments.process("total", {
    key: "account",
    columns: { total: t.bigint(), since: t.timestamp() },
    onEvent({ at }, state, emit) {
      const kept = state.get<Kept>("kept") ?? { total: 2n ** 62n, times: [], $: new Map([["\0", new Set([1])]]) };
      kept.total++;
      kept.times.push(at);
      state.set("kept", kept);
      emit({ total: kept.total, since: kept.times[0] ?? at });
      kept.total = 0n;
    },
  });
  const project = await testProject({ jobs: [job("totals", totals)] });
  await send(project.app, pay("a", 0, 1), pay("a", 0, 2));
  await project.reopen({ loseCache: true });
  await send(project.app, pay("a", 0, 3));
  expect((await project.app.query("totals")).at(-1)).toMatchObject({ total: 2n ** 62n + 3n, since: minute(1) });
  expect((await project.app.state("totals", { key: "a" })).entries).toEqual({
    kept: { total: 2n ** 62n + 3n, times: [1, 2, 3].map(minute), $: new Map([["\0", new Set([1])]]) },
  });
});

test("with no key a call changes several entries, all or none", async () => {
  const ledger = payments.process("transfer", {
    columns: { id: t.string() },
    onEvent({ id, account, cents }, state, emit) {
      state.set(account, (state.get<number>(account) ?? 0) + cents);
      const left = (state.get<number>("bank") ?? 100) - cents;
      if (left < 0) throw new Error("the bank is empty");
      state.set("bank", left);
      emit({ id });
    },
  });
  const { app } = await testProject({ jobs: [job("ledger", ledger)] });
  await send(app, pay("a", 60, 2), pay("b", 50, 3), pay("c", 30, 4));
  expect((await app.state("ledger")).entries).toEqual({ a: 60, c: 30, bank: 10 });
  await send(app, pay("d", 45, 1));
  expect((await app.state("ledger")).entries).toEqual({ d: 45, b: 50, bank: 5 });
});

test("a call that throws leaves no write or row, and is a reject until a late record makes it good", async () => {
  const { app } = await testProject({ jobs: [balances().job] });
  await send(app, pay("a", 10, 2), pay("a", -15, 3), pay("a", 1, 4));
  expect(await rowsOf(app)).toEqual(["a2=10", "a4=11"]);
  expect(await app.rejects("balances")).toMatchObject({
    total: 1,
    rejects: [{ step: "balance", reason: "overdrawn", time: minute(3).toISOString(), record: { id: "a3" } }],
  });
  await send(app, pay("a", 5, 1));
  expect(await rowsOf(app)).toEqual(["a1=5", "a2=15", "a3=0", "a4=1"]);
  expect(await app.rejects("balances")).toEqual({ total: 0, rejects: [] });
});

test("with distinct before it, a producer's retry counts once, even if the earlier copy comes last", async () => {
  const { app } = await testProject({ jobs: [balances({}, payments.distinct({ by: "id", within: "1h" })).job] });
  await send(app, pay("a", 10, 2), pay("a", 10, 2), pay("a", 1, 3));
  await send(app, { ...pay("a", 10, 2), at: minute(4) });
  await send(app, { ...pay("a", 10, 2), at: minute(1) });
  expect(await rowsOf(app)).toEqual(["a2=10", "a3=11"]);
});

test("a late record replays only its key from its time on, and revises or withdraws later rows", async () => {
  const { job: counted, calls } = balances();
  const { app } = await testProject({ jobs: [counted] });
  await send(app, pay("a", 10, 1), pay("b", 7, 2), pay("a", -8, 4), pay("b", 1, 5), pay("a", 3, 6));
  calls.length = 0;
  await send(app, pay("a", -5, 3));
  expect(calls).toEqual(["a3", "a4", "a6"]);
  expect(await rowsOf(app)).toEqual(["a1=10", "b2=7", "a3=5", "b5=8", "a6=8"]);
  expect(await app.rerun("balances")).toMatchObject({ added: 0, changed: 0, removed: 0 });
  await send(app, pay("a", 1, 7));
  expect((await rowsOf(app)).at(-1)).toBe("a7=9");
});

test("a state cache that is lost or behind is rebuilt, and no call is repeated", async () => {
  const { job: counted, calls } = balances();
  const project = await testProject({ jobs: [counted] });
  await send(project.app, pay("a", 1, 1));
  // The first still has its copy open, so the second works on another and leaves that one behind.
  await send(await project.another(), pay("a", 2, 2));
  await send(project.app, pay("a", 4, 3));
  await project.reopen({ loseCache: true });
  await send(project.app, pay("a", 8, 4));
  expect(await rowsOf(project.app)).toEqual(["a1=1", "a2=3", "a3=7", "a4=15"]);
  expect(calls).toEqual(["a1", "a2", "a3", "a4"]);
});

test("a new version builds its own state, and settled rows wait for a re-run", async () => {
  const project = await testProject({ jobs: [balances().job] });
  await send(project.app, pay("a", 10, 1), pay("a", 10, 2));
  const app = await project.another({ jobs: [balances({ version: "fee" }, payments, 1).job] });
  await send(app, pay("a", 10, 3));
  expect(await rowsOf(app)).toEqual(["a1=10", "a2=18", "a3=27"]);
  expect((await app.query("balances"))[0]?._status).toBe("outdated");
  await app.rerun("balances");
  expect(await rowsOf(app)).toEqual(["a1=9", "a2=18", "a3=27"]);
});

test("a rebuild fires an effect for the records that came with it, and for no others", async () => {
  const ids: string[] = [];
  const sinks = [effect<{ id: string }>("note", {}, ({ id }) => ids.push(id))];
  const project = await testProject({ jobs: [balances({ sinks }).job] });
  await project.app.advance(payments, minute(2));
  await send(project.app, pay("a", 10, 1));
  const app = await project.another({
    jobs: [balances({ sinks, version: "fee", onChange: "rebuild" }, payments, 1).job],
  });
  await send(app, pay("a", 10, 3));
  expect([await rowsOf(app), ids]).toEqual([
    ["a1=9", "a3=18"],
    ["a1", "a3"],
  ]);
});

test("each record meets the rules of its own time, live, when a rule comes late, and in a re-run", async () => {
  const rules = stream("rules", { columns: { account: t.string(), most: t.int(), at: t.timestamp() }, time: "at" });
  const flagged = payments
    .join("rule", rules, { on: { account: "account" }, within: { before: "forever" }, pick: "latest" })
    .process("strikes", {
      key: "account",
      columns: { id: t.string(), strikes: t.int() },
      onEvent({ id, cents, rule }, state, emit) {
        if (cents <= rule.most) return;
        const strikes = (state.get<number>("strikes") ?? 0) + 1;
        state.set("strikes", strikes);
        emit({ id, strikes });
      },
    });
  const { app } = await testProject({ jobs: [job("flagged", flagged)] });
  const strikes = async () => (await app.query("flagged")).map(({ id, strikes }) => `${id}=${strikes}`);
  const rule = (most: number, n: number) => app.append(rules, [{ account: "a", most, at: minute(n) }]);
  await rule(10, 0);
  await send(app, pay("a", 20, 1), pay("a", 20, 3), pay("a", 200, 5));
  expect(await strikes()).toEqual(["a1=1", "a3=2", "a5=3"]);
  await rule(100, 2);
  await rule(1000, 9);
  await send(app, pay("a", 200, 10));
  expect(await strikes()).toEqual(["a1=1", "a5=2"]);
  await app.archive({ trim: true });
  expect(await app.rerun("flagged", { from: minute(0), to: minute(8) })).toMatchObject({
    added: 0,
    changed: 0,
    removed: 0,
  });
});
