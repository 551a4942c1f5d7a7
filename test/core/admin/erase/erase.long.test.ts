import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { oneProcessExecutor } from "../../cluster/one-process-executor.ts";
import { eventually, second } from "../../counting.ts";
import { watchingCommits } from "../../project.ts";
import { ann, annsEmail, erasedIn, order, placesOfAnn, recordsIn, rowsIn, shop } from "./people.ts";

test("a log that is not ours keeps the messages, and no process takes them from it again", async () => {
  const faults = { log: () => ({ erase: false as never }) };
  const { project, put } = await shop({ faults });
  await put(order(1, ann), order(2, "bob"));
  await project.run();
  const reader = await project.another({ faults });
  expect(await recordsIn(reader)).toHaveLength(2);
  await put(order(3, ann), order(4, "bob"));
  const report = await project.app.erase("orders", { where: { email: annsEmail }, yes: true });
  expect(report).toMatchObject({ records: 1, unread: 1, unreached: [{ place: "log" }, {}, {}] });
  await project.run();
  expect(await recordsIn(reader)).toEqual(["2 bob", "4 bob"]);

  for (const { path } of (await project.app.catalog("orders", { files: true })).files ?? []) rmSync(path);
  await project.reopen({ loseCache: true });
  expect(await project.app.verify({ repair: true })).toMatchObject({ ok: true });
  expect(await recordsIn(project.app)).toEqual(["2 bob", "4 bob"]);
  expect((await placesOfAnn(project)).filter((place) => !place.startsWith("log/"))).toEqual([]);
});

test.each(["live run", "fleet"])("it works beside a %s, whose records go on arriving", async (kind) => {
  const { project, put, eraseAnn } = await shop({
    partitions: 2,
    ...(kind === "fleet" && { executor: oneProcessExecutor() }),
  });
  const other = await project.another();
  if (kind === "fleet") void (await project.another()).work();
  let sent = 0;
  await project.live(async () => {
    const send = (): Promise<void> => put(order(1, ann), order(1, "bob")).then(() => void sent++);
    await send();
    await eventually(() => rowsIn(other)).toHaveLength(2);
    let isDone = false;
    const erasing = eraseAnn(other).finally(() => {
      isDone = true;
    });
    for (; !isDone; await project.clock.sleep(20)) await send();
    await erasing;
    await eventually(() => rowsIn(other)).toEqual([`0 bob ${sent}`]);
    await eventually(() => placesOfAnn(project)).toEqual([]);
  });
  expect(await other.verify()).toMatchObject({ ok: true });
});

test("an erasure that stops at any stage is finished by running it again, or by a run", async () => {
  const { project, put, archived } = await shop();
  const stops: [stage: string, finish: (user: string) => Promise<unknown>][] = [
    ["records", (user) => project.app.erase("orders", { where: { user }, yes: true })],
    ["records", () => project.run()],
    ["results", () => project.live(() => eventually(() => erasedIn(project.app)).toMatchObject({ unfinished: 0 }))],
    ["scrub", () => project.run()],
  ];
  for (const [at, [stage, finish]] of stops.entries()) {
    const user = `${ann}-${at}`;
    await archived(order(10 * at, user));
    await put(order(10 * at + 1, user), order(10 * at + 2, "bob"));
    await project.run();
    const stop = new AbortController();
    const catalog = watchingCommits((entries) => {
      if (entries.some(({ body }) => body?.includes(`"stage":"${stage}"`))) stop.abort();
    });
    const stopped = await project.another({ faults: { catalog } });
    await expect(stopped.erase("orders", { where: { user }, yes: true, signal: stop.signal })).rejects.toThrow();
    await stopped.close();
    expect(await erasedIn(project.app)).toMatchObject({ unfinished: 1 });
    await finish(user);
    expect(await erasedIn(project.app)).toMatchObject({ removed: 2 * (at + 1), unfinished: 0 });
    expect(await placesOfAnn(project)).toEqual([]);
  }
  expect(await rowsIn(project.app)).toEqual(["0 bob 1", "10 bob 1", "20 bob 1", "30 bob 1"]);
});

test("a hundred thousand values make no commit large", async () => {
  let largest = 0;
  const catalog = watchingCommits((entries) => {
    for (const { collection, body } of entries)
      if (/^eras/.test(collection)) largest = Math.max(largest, body?.length ?? 0);
  });
  const { project, put, archived } = await shop({ faults: { catalog } });
  await archived(order(1, "user-99999"), order(2, "bob"));
  const file = join(project.root, "users.txt");
  writeFileSync(file, Array.from({ length: 100_000 }, (_, at) => `user-${at}\n`).join(""));
  const report = await project.app.erase("orders", { file, column: "user", yes: true });
  expect(report).toMatchObject({
    values: 100_000,
    unmatched: 99_999,
    records: 1,
    times: [{ from: second(1).toISOString() }],
  });
  await put(order(3, "user-0"), order(4, "user-100000"));
  project.internals.ticksFirst = true;
  await project.run();
  expect(await recordsIn(project.app)).toEqual(["2 bob", "4 user-100000"]);
  expect(largest).toBeLessThan(1000);

  rmSync(join(project.directory, "store/erased"), { recursive: true });
  expect(await project.app.verify()).toMatchObject({ faults: [{ remedy: expect.stringContaining("are erased") }] });
});
