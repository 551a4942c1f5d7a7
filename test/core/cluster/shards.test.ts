import { count, job, stream, t, tumbling } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { shardedSteps } from "../../../core/operators/common/analysis/shards.ts";
import { bag, evaluate, expectRejects } from "../../laws/agreement.ts";
import { denseHistories, partitions } from "../../laws/histories.ts";
import { planOf, streamsOf } from "../../laws/plan-twins.ts";
import { recipes } from "../../laws/recipes.ts";
import { searchTimeoutMs, seeded } from "../../laws/seeds.ts";
import { TooLarge } from "../../laws/twin.ts";
import { columnsOnly, Project } from "../project.ts";
import { oneProcessExecutor } from "./one-process-executor.ts";

test("a plan is split where one key can split it, and its owner computes the rest", () => {
  const [orders, payments] = ["orders", "payments"].map((name) =>
    stream(name, { columns: { id: t.int(), region: t.int(), at: t.timestamp() }, time: "at" }),
  );
  const paid = orders.join("payment", payments, { on: { id: "id" }, within: { after: "1h" } });
  const countBy = (flow, ...keys) =>
    flow
      .window(tumbling("1h"))
      .groupBy(...keys)
      .aggregate(() => ({ n: count() }));
  const kindsIn = (flow) => shardedSteps(job("any", flow).spec.plan).map(({ kind }) => kind);
  expect(kindsIn(countBy(paid, "region"))).toEqual(["join"]);
  expect(kindsIn(countBy(paid, "region", "id"))).toEqual(["aggregate"]);
  expect(kindsIn(countBy(orders.filter(() => true)))).toEqual(["call"]);
  expect(kindsIn(orders.process("p", { key: "id", columns: { n: t.int() }, onEvent() {} }))).toEqual(["process"]);
  expect(kindsIn(orders)).toEqual([]);
});

test("any plan gives the reference's rows and rejects from its shards", { timeout: searchTimeoutMs }, () =>
  fc.assert(
    fc.asyncProperty(recipes, denseHistories, async (recipe, history) => {
      const streams = streamsOf(history);
      const twin = planOf(recipe, streams, history.scale[1]);
      const subject = job("subject", twin.flow, { shards: 3, freshness: [{ every: "0ms" }] });
      const project = await Project.open({ jobs: [subject], streams, partitions, executor: oneProcessExecutor() });
      const records = [];
      const patiently = (probe) => expect.poll(probe, { timeout: 60_000, interval: 20 });
      const play = async () => {
        for (const [round, { arrivals }] of history.rounds.slice(0, 3).entries()) {
          for (const [name, partition, tick, k, v] of arrivals) {
            const time = history.scale[0] + tick * history.scale[1];
            const offset = records.filter((each) => each.stream === name && each.partition === partition).length;
            records.push({ stream: name, partition, offset, time, row: { at: new Date(time), k, v } });
            await project.log.append(name, [[{ partition, value: JSON.stringify(records.at(-1).row) }]]);
          }
          const expected = evaluate(twin, records, history);
          await patiently(async () => {
            const { jobs, streams } = await project.app.status();
            const isBehind = jobs[0].ranges.some(({ status }) => status === "stale" || status === "partial");
            return isBehind || streams.reduce((sum, { accepted }) => sum + accepted, 0);
          }).toBe(records.length);
          if (!expected) continue;
          expect(bag((await project.app.query(subject)).map(columnsOnly))).toEqual(
            bag(expected.items.map(({ row }) => row)),
          );
          await expectRejects(project.app, subject, expected.world, `round ${round}`);
        }
        expect(await project.app.rerun(subject)).toMatchObject({ added: 0, changed: 0, removed: 0 });
        expect(project.warnings).toEqual([]);
      };
      await project
        .live(play)
        .catch((error) => error instanceof TooLarge || Promise.reject(error))
        .finally(() => project.close());
    }),
    seeded(10, 10),
  ),
);
