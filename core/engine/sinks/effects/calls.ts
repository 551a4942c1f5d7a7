import type { Clock } from "../../../base/clock.ts";
import { limits } from "../../../base/limits.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import { toJson } from "../../../base/schema/values.ts";
import { contains, type Ranges } from "../../../base/time/ranges.ts";
import type { Catalog } from "../../../catalog/catalog.ts";
import type { EffectRules } from "../../../ports/effect.ts";
import type { EffectCall } from "../../../ports/sink.ts";
import type { StorageTask } from "../../../storage/tasks/task.ts";
import { dateOf } from "../changes-in-memory.ts";
import type { EffectPosition } from "./effect-position.ts";
import { type GivenRow, userRowOf } from "./given-row.ts";
import { planCall, type RowChange } from "./plan-call.ts";
import type { RowChanges } from "./row-changes.ts";

/** What turning changes into calls uses. */
export interface Calling {
  readonly catalog: Catalog;
  readonly clock: Clock;
  readonly columns: Schema;
  readonly rules: EffectRules;
  readonly position: EffectPosition;
  startTask(): Promise<StorageTask>;
  /** The times of the rows that are not too old now. */
  recent(): Ranges;
  onSkipped(): void;
}

/**
 * The calls that some changes come to, one in each batch. Each is remembered when the next is asked for, and a long run
 * of them is committed as it goes, so that a crash repeats few.
 */
export async function* callsOf(calling: Calling, changes: RowChanges): AsyncIterable<EffectCall[]> {
  const { clock, position, rules, startTask } = calling;
  const { memory } = position;
  let savedAt = clock.now();
  let recent = calling.recent();
  for await (const batch of changes) {
    if (!memory.knows(batch)) {
      const task = await startTask();
      await memory.load(task, task.pin(await position.save(startTask)), batch);
    }
    for (const change of batch) {
      const known = memory.get(change);
      const plan = planCall(rules, change, known, contains(recent, change.time));
      const call = plan.isCalled && callOf(calling, change, known);
      if (call && !(known?.epoch !== change.epoch && repeatsPrevious(call))) yield [call];
      if (plan.isTooOld) calling.onSkipped();
      if (plan.remembered) memory.remember(plan.remembered);

      const isOverdue = Math.abs(clock.now() - savedAt) >= limits.effectSaveEveryMs;
      if (!isOverdue && memory.unsavedBytes <= limits.givenRowsBytesMax) continue;
      await position.save(startTask);
      savedAt = clock.now();
      recent = calling.recent();
    }
  }
}

function callOf({ catalog, columns }: Calling, change: RowChange, known: GivenRow | undefined): EffectCall {
  const snapshot = catalog.latest;
  const row = userRowOf(snapshot, columns, change);
  const call = {
    id: change.id,
    time: dateOf(change.time),
    previous: known?.state === "given" ? userRowOf(snapshot, columns, known) : undefined,
    withdrawals: known?.withdrawals ?? 0,
  };
  return row ? { kind: "upsert", row, ...call } : { kind: "delete", ...call };
}

/** At a takeover the old job can be a few records ahead. The new one then comes to rows that the effect has been given. */
function repeatsPrevious(call: EffectCall): boolean {
  const textOf = (row: object): string => toJson({ ...row, _status: null });
  return call.kind === "upsert" && call.previous !== undefined && textOf(call.row) === textOf(call.previous);
}
