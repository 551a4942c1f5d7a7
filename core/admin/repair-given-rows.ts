import type { Layer } from "../catalog/entries.ts";
import { givenTableName } from "../catalog/job/given-table.ts";
import { renewMemory } from "../catalog/job/sinks.ts";
import type { Draft } from "../catalog/snapshot.ts";
import { presumeGiven } from "../engine/sinks/effects/presume-given.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";

/** Ends the remedy for a damaged file of an effect's memory. */
export const forgettingGivenRows = "to have the effect go on without the rows that it remembers there";

/** What an effect was given can't be computed again, so the rows at a damaged file's times are presumed. `drop` unlists it. */
export async function forgetGivenRows(
  context: TaskContext,
  job: string,
  damaged: Layer,
  drop: (draft: Draft) => void,
  signal: AbortSignal,
): Promise<string> {
  const { result: effect } = await context.catalog.commit((draft) => {
    drop(draft);
    const name = draft.ids("sink", job).find((sink) => givenTableName(sink) === damaged.table);
    if (name !== undefined) renewMemory(draft, job, name);
    return name;
  });
  if (effect === undefined) return "It was dropped, since its effect is gone.";
  await presumeGiven(context, job, effect, damaged.ranges, signal);
  return `It was dropped. Effect "${effect}" takes the job's rows at those times as given, with no "previous" and no "onWithdraw".`;
}
