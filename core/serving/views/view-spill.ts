import { limits } from "../../base/limits.ts";
import type { SavedRows } from "../../catalog/entries.ts";
import { viewJobName } from "../../catalog/views.ts";
import type { OperatorStateContext } from "../../operators/common/evaluation/operator-state.ts";
import { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { Session } from "../../sql/session.ts";
import { ident, quote } from "../../sql/text.ts";
import { formatSize, OverBudgetError } from "../budget/budget.ts";
import { refuseView } from "./view-entries.ts";
import type { ViewContext } from "./views.ts";

/** The share of the `disk` budget that views may fill between refreshes. The rest is room for the refresh at work. */
const stateShareMax = 0.5;

/** Operator state whose tables have the view's id in their names, so that their sizes can be told apart. */
export function viewOperatorState(
  context: OperatorStateContext,
  id: string,
  saved?: readonly SavedRows[],
): OperatorState {
  const name = viewJobName(id);
  return new OperatorState({ ...context, host: { ...context.host, newId: () => name } }, name, saved);
}

/**
 * Views share one spill folder, so the view that finds it full need not be the one that filled it. This waits for the
 * work under way to end, and then, if the state that views keep fills the folder, stops the view that keeps the most.
 * It says whether it stopped one.
 */
export async function freeSpill(context: ViewContext, signal: AbortSignal): Promise<boolean> {
  const { budget, catalog, clock, database } = context;
  await database.sessionsEnded();
  const id = await context.tasks.run(signal, async ({ sql }) => {
    const [[spilled = 0] = []] = await sql.numbers("SELECT sum(temporary_storage_bytes) FROM duckdb_memory()");
    return spilled > budget.diskBytes * stateShareMax ? viewWithMostState(sql) : undefined;
  });
  if (id === undefined) return false;
  const problem = `Views may keep ${formatSize(budget.diskBytes)} on disk together, and this one keeps the most.`;
  await catalog.commit((draft) => refuseView(draft, id, new OverBudgetError(budget, "disk", problem), budget));
  // The stopped view drops its tables as soon as it sees that commit, so a short wait is enough.
  await clock.sleep(limits.backoffMsMin, signal);
  return true;
}

/** DuckDB doesn't give a table's bytes. Its number of storage segments, most of which are full blocks, stands in. */
async function viewWithMostState(sql: Session): Promise<string | undefined> {
  const idInName = `regexp_extract(table_name, ${quote(`${viewJobName("")}(\\w+)`)}, 1)`;
  const tables = await sql.rows(`SELECT table_name, ${idInName} FROM duckdb_tables() WHERE NOT temporary`);
  let largest: { id: string; segments: number } | undefined;
  for (const [table, id] of tables) {
    const storage = `pragma_storage_info(${quote(ident(String(table)))})`;
    const [[segments = 0] = []] = await sql.numbers(`SELECT count(*) FROM ${storage}`);
    if (segments > (largest?.segments ?? 0)) largest = { id: String(id), segments };
  }
  return largest?.id;
}
