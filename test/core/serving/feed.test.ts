import fc from "fast-check";
import { expect, test } from "vitest";
import { ContinuumError } from "../../../core/base/errors.ts";
import { searchTimeoutMs, seeded } from "../../laws/seeds.ts";
import { confirmAtOnce } from "../confirm-at-once.ts";
import { Project, testProject } from "../project.ts";
import { tick, ticksIn } from "./ticks.ts";

const [east, west] = ["east", "west"].map((name) => ticksIn(name));
const many = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, at) => tick("A", from + at, from + at));

async function drain(app, options = {}) {
  const all = { records: [], holes: [] };
  for (
    let page = await app.readAll(options);
    ;
    page = await app.readAll({ limit: options.limit, after: page.cursor })
  ) {
    all.records.push(...page.records);
    all.holes.push(...page.holes);
    if (!page.more) return { ...all, cursor: page.cursor, prices: all.records.map(({ value }) => value.price) };
  }
}

const actions = fc.oneof(
  fc.record({
    append: fc.nat(2),
    partition: fc.nat(1),
    seconds: fc.array(fc.nat(1e6), { minLength: 1, maxLength: 4 }),
  }),
  fc.record({ read: fc.integer({ min: 1, max: 5 }) }),
  fc.constantFrom({ archive: false }, { archive: true }, { reopen: true }),
);

test("a cursor never misses or repeats a record, whatever happens between pages", { timeout: searchTimeoutMs }, () =>
  fc.assert(
    fc.asyncProperty(fc.array(actions, { minLength: 12, maxLength: 25 }), async (history) => {
      const streams = ["a", "b", "c"].map((name) => ticksIn(name, { archive: { segmentSize: 600 } }));
      const project = await Project.open({ streams, partitions: 2 });
      const [sent, seen] = [{}, {}];
      const note = (into, key, price) => Object.assign(into, { [key]: [...(into[key] ?? []), price] });
      let [after, price] = [undefined, 0];
      const take = ({ records, holes, cursor }) => {
        expect(holes).toEqual([]);
        for (const { stream, partition, value } of records) note(seen, `${stream}/${partition}`, value.price);
        after = cursor;
      };
      try {
        for (const action of history) {
          if ("append" in action) {
            const rows = action.seconds.map((second) => tick("A", ++price, second));
            await project.app.append(streams[action.append], rows, { partition: action.partition });
            await project.log.append(streams[action.append].name, [
              [{ value: "not JSON", partition: action.partition }],
            ]);
            for (const row of rows) note(sent, `${streams[action.append].name}/${action.partition}`, row.price);
            await project.run();
          } else if ("read" in action) take(await project.app.readAll({ after, limit: action.read }));
          else if ("archive" in action) await project.app.archive({ trim: action.archive });
          else await project.reopen({ loseCache: true });
        }
        take(await drain(project.app, { after, limit: 7 }));
        expect(seen).toEqual(sent);
      } finally {
        await project.close();
      }
    }),
    seeded(9, 6),
  ),
);

test("a partition waits for its backlog during a newest-first recovery, and the others don't", async () => {
  let isHeld = true;
  const log = (real) => ({
    read(request, into) {
      if (!isHeld || request.topic !== "east" || request.from >= 3000) return real.read(request, into);
      throw new ContinuumError("unavailable", { problem: "It is held.", remedy: "Wait." });
    },
  });
  const project = await testProject({ streams: [east, west], faults: { log } });
  await project.app.append(east, many(0, 5000));
  await project.app.append(west, many(5000, 5002));
  await project.live(async () => {
    await expect
      .poll(async () => (await project.app.status()).streams.map(({ accepted }) => accepted), { timeout: 30_000 })
      .toEqual([2000, 2]);
    const before = await drain(project.app);
    expect(before.prices).toEqual([5000, 5001]);
    isHeld = false;
    const { records, cursor } = await project.app.readAll({ after: before.cursor, wait: "30s" });
    const rest = await drain(project.app, { after: cursor });
    expect([...records.map(({ value }) => value.price), ...rest.prices]).toEqual(
      many(0, 5000).map(({ price }) => price),
    );
  });
});

test("lost and expired offsets are reported where they were", async () => {
  confirmAtOnce();
  const brief = ticksIn("east", { archive: { keep: "1m" } });
  const project = await testProject({ streams: [brief] });
  await project.app.append(brief, many(0, 2));
  await project.run();
  await project.app.archive();
  await project.app.append(brief, many(1000, 1005));
  await project.log.trim("east", 0, 4);
  await project.run();
  const { holes, records } = await drain(project.app);
  expect(holes).toEqual([
    { stream: "east", kind: "expired", source: 1, partition: 0, fromOffset: "0", toOffset: "2" },
    { stream: "east", kind: "lost", source: 1, partition: 0, fromOffset: "2", toOffset: "4" },
  ]);
  expect(records.map(({ offset }) => offset)).toEqual(["4", "5", "6"]);
});

test("it begins at a commit time, though the records have been merged into one segment since", async () => {
  const project = await testProject({ streams: [east, west] });
  const times = [];
  for (const at of [0, 1, 2]) {
    project.clock.skip(1000);
    times.push(project.clock.now());
    await project.app.append(at === 1 ? west : east, [tick("A", at, -at)]);
    await project.run();
  }
  await project.app.archive({ trim: true });
  expect((await drain(project.app, { from: times[1] })).prices.sort()).toEqual([1, 2]);
  expect((await drain(project.app, { from: times[2] })).prices).toEqual([2]);
  expect((await drain(project.app, { from: "now+1s" })).prices).toEqual([]);
  expect((await drain(project.app, { streams: [west] })).prices).toEqual([1]);
});

test("a stream that is added later is read from its start, and a poll with nothing new gives its cursor back", async () => {
  const project = await testProject({ streams: [east] });
  await project.app.append(east, many(0, 2));
  await project.run();
  const { cursor } = await drain(project.app);
  await project.run();
  expect(await project.app.readAll({ after: cursor })).toEqual({ records: [], holes: [], cursor, more: false });
  const wider = await project.another({ streams: [east, west] });
  await wider.append(west, many(2, 4));
  await wider.run({ once: true });
  expect((await drain(wider, { after: cursor })).prices).toEqual([2, 3]);
});

test("a page of large records is cut short", async () => {
  const project = await testProject({ streams: [east] });
  await project.app.append(
    east,
    [0, 1, 2].map((price) => tick("A".repeat(5 * 2 ** 20), price)),
  );
  await project.run();
  const { records, more, cursor } = await project.app.readAll();
  expect([records.length, more]).toEqual([2, true]);
  expect((await drain(project.app, { after: cursor })).prices).toEqual([2]);
});

test("a cursor that is garbled, or another project's, is refused", async () => {
  const [one, other] = [await testProject({ streams: [east] }), await testProject({ streams: [east] })];
  for (const project of [one, other]) {
    await project.app.append(east, many(0, 2));
    await project.run();
  }
  const { cursor } = await one.app.readAll({ limit: 1 });
  await expect(other.app.readAll({ after: cursor })).rejects.toThrow(/another project/);
  await expect(one.app.readAll({ after: cursor.slice(0, -4) })).rejects.toThrow(/is not a cursor/);
  await expect(one.app.readAll({ after: cursor, from: "now" })).rejects.toThrow(/only one/);
});
