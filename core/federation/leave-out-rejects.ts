import type { Checking } from "../operators/common/evaluation/evaluation.ts";
import { Fallbacks, withFallbacks } from "../operators/common/evaluation/fallbacks.ts";
import { type Relation, unionAll } from "../sql/text.ts";
import type { ScanTask, WriteTask } from "../storage/tasks/task.ts";

/**
 * Computes rows into a table, without those that have a bad value. An export or a query over sites has no list of
 * rejects, so this site's log says what was left out.
 */
export function leavingOutRejects(
  task: ScanTask & WriteTask,
  what: string,
  compute: (checking: Checking) => Promise<Relation>,
): Promise<Relation> {
  const fallbacks = new Fallbacks();
  return withFallbacks({ task, fallbacks }, async () => {
    const rejects: Relation[] = [];
    const { name } = await task.sql.table(await compute({ task, fallbacks, rejects }));
    if (rejects.length === 0) return name;
    const [[count, first] = []] = await task.sql.rows(
      `SELECT count(DISTINCT _id), arg_min(step || ': ' || reason, _id) FROM ${unionAll(rejects)}`,
    );
    task.logger.warn({ rejected: Number(count) }, `${what} left out ${count} of its rows. In ${first}`);
    return name;
  });
}
