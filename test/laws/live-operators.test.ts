import { job } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { retractionsFirst } from "../../core/base/live/signed-rows.ts";
import { userRowReader } from "../../core/base/live/user-values.ts";
import { type SignedRow, sortableText } from "../../core/base/live/values.ts";
import { OperatorState } from "../../core/operators/common/evaluation/operator-state.ts";
import type { BulkAccess } from "../../core/operators/common/live/live-operator.ts";
import { spill, statesOf } from "../core/operator-states.ts";
import { type Project, testProject } from "../core/project.ts";
import type { LoggedRecord } from "../reference/items.ts";
import { bag, evaluate, referenceReason } from "./agreement.ts";
import { denseHistories, type History } from "./histories.ts";
import { planOf, streamsOf, TooLarge } from "./plan-twins.ts";
import { type StepRecipe, widerRecipes } from "./recipes.ts";
import { searchTimeoutMs, seeded } from "./seeds.ts";

/** Applies a push's changes to a table, and holds them to the contract of `LiveOperator`. */
function applyChanges(table: Map<string, SignedRow>, changes: readonly SignedRow[]): void {
  for (const { sign, id, time, values } of retractionsFirst(changes)) {
    const present = table.get(id);
    expect(present && [present.time, present.values], `the row ${id}`).toEqual(sign > 0 ? undefined : [time, values]);
    if (sign > 0) table.set(id, { sign, id, time, values });
    else table.delete(id);
  }
}

function signedRowOf({ stream, partition, offset, time, row }: LoggedRecord): SignedRow {
  const id = `${stream}#${[0, partition, offset].map(sortableText).join("")}`;
  return { values: [time, row.k as string, row.v as number], time, id, sign: 1 };
}

async function pushHistory(project: Project, recipe: readonly StepRecipe[], history: History): Promise<void> {
  const [origin, tickMs] = history.scale;
  const twin = planOf(recipe, streamsOf(history), tickMs);
  const { plan } = job("subject", twin.flow).spec;
  const { runtime } = project.internals;
  const operatorState = new OperatorState(runtime);
  const bulk: BulkAccess = {
    compute: (work) => runtime.tasks.run(undefined, (task) => work({ task, fallbacks: operatorState.fallbacks() })),
    lookUp: () => expect.unreachable("State that has had every record needs no fill."),
  };
  const read = userRowReader(plan.columns);
  const records: LoggedRecord[] = [];
  const rows = new Map<string, SignedRow>();
  const rejects = new Map<string, SignedRow>();
  try {
    for (const [at, { arrivals, state = [] }] of history.rounds.entries()) {
      const added = arrivals.map(([stream, partition, tick, k, v], index): LoggedRecord => {
        const time = origin + tick * tickMs;
        return { stream, partition, offset: records.length + index, time, row: { at: new Date(time), k, v } };
      });
      records.push(...added);
      const expected = evaluate(twin, records, history);
      if (state.includes("spill")) for (const each of statesOf(project)) if (each.heapBytes > 0) spill(each);
      const result = await operatorState.livePlan(plan).push({
        bulk,
        records: ({ name }) => added.filter(({ stream }) => stream === name).map(signedRowOf),
      });
      applyChanges(rows, result.rows);
      // A step that both a `process` step and the results read has its rejects in both lists.
      applyChanges(rejects, [...new Set([...result.rejects, ...result.earlyRejects])]);
      if (!expected) continue;
      expect(bag([...rows.values()].map(({ time, values }) => [time, read(values)])), `rows in round ${at}`).toEqual(
        bag(expected.items.map(({ time, row }) => [time, row])),
      );
      const reasons = [...rejects.values()].map(({ time, values: [, reason] }) => [time, referenceReason(`${reason}`)]);
      expect(bag(reasons), `rejects in round ${at}`).toEqual(
        bag(expected.world.rejects.map(({ time, reason }) => [time, reason])),
      );
    }
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
  } finally {
    operatorState.close();
  }
}

// This has no log, catalog or results, so it can try far more plans than the laws that run the engine.
test("the live operators' changes add up to the reference's rows, and retract only what they have added", {
  timeout: searchTimeoutMs,
}, async () => {
  const project = await testProject({ streams: streamsOf({ scale: [0, 1], lateness: 0, rounds: [] }), threads: 1 });
  await fc.assert(
    fc.asyncProperty(fc.noBias(widerRecipes), denseHistories, (recipe, history) =>
      pushHistory(project, recipe, history),
    ),
    seeded(4, 60),
  );
});
