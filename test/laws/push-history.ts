import { job } from "continuum-pipeline";
import { expect } from "vitest";
import { retractionsFirst } from "../../core/base/live/signed-rows.ts";
import { userRowReader } from "../../core/base/live/user-values.ts";
import { type SignedRow, sortableText } from "../../core/base/live/values.ts";
import { OperatorState } from "../../core/operators/common/evaluation/operator-state.ts";
import type { BulkAccess } from "../../core/operators/common/live/live-operator.ts";
import { spill, statesOf } from "../core/operator-states.ts";
import type { Project } from "../core/project.ts";
import type { LoggedRecord } from "../reference/items.ts";
import { bag, evaluate, referenceReason } from "./agreement.ts";
import { horizonsIn } from "./families/timers.ts";
import type { History } from "./histories.ts";
import { planOf, streamsAndTablesOf } from "./plan-twins.ts";
import type { StepRecipe } from "./recipes.ts";
import { contentOf } from "./tables.ts";
import { TooLarge } from "./twin.ts";

/** Applies a push's changes to a table, and holds them to the contract of `LiveOperator`. */
function applyChanges(table: Map<string, SignedRow>, changes: readonly SignedRow[]): void {
  for (const { sign, id, time, values } of retractionsFirst(changes)) {
    const present = table.get(id);
    expect(present && [present.time, present.values], `the row ${id}`).toEqual(sign > 0 ? undefined : [time, values]);
    if (sign > 0) table.set(id, { sign, id, time, values });
    else table.delete(id);
  }
}

function signedRowOf(
  { stream, partition, offset, time, row, change, unchanged }: LoggedRecord,
  columns: object,
): SignedRow {
  const id = `${stream}#${[0, partition, offset].map(sortableText).join("")}`;
  const stored = { ...row, at: time, _change: change, _unchanged: unchanged };
  return { values: Object.keys(columns).map((name) => stored[name] ?? null), time, id, sign: 1 };
}

/** Pushes a history through a plan's live operators alone, and holds their changes to the reference. */
export async function pushHistory(project: Project, recipe: readonly StepRecipe[], history: History): Promise<void> {
  const [origin, tickMs] = history.scale;
  const sources = streamsAndTablesOf(history);
  const twin = planOf(recipe, sources, tickMs);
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
  let horizons = {};
  try {
    for (const [at, { arrivals, state = [] }] of history.rounds.entries()) {
      const added = arrivals.map((arrival, index): LoggedRecord => {
        const [, partition, tick] = arrival;
        return { ...contentOf(arrival, origin + tick * tickMs), partition, offset: records.length + index };
      });
      records.push(...added);
      const expected = evaluate(twin, records, history);
      horizons = { ...horizons, ...(expected && horizonsIn.get(expected.world)) };
      if (state.includes("spill")) for (const each of statesOf(project)) if (each.heapBytes > 0) spill(each);
      const result = await operatorState.livePlan(plan).push({
        bulk,
        horizons,
        records(source) {
          const { columns } = sources.find(({ name }) => name === source).spec;
          return added.filter(({ stream }) => stream === source).map((record) => signedRowOf(record, columns));
        },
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
