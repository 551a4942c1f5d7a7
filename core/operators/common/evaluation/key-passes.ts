import { ident, type Relation } from "../../../sql/text.ts";
import type { Step } from "../../step.ts";
import { stepsOf } from "../analysis/tree.ts";
import type { Evaluation } from "./evaluation.ts";

// DuckDB can't spill the text that an aggregate such as `last` or a `top` keeps for each group. A window with millions of
// groups can't be cut in time either, so its groups are shared out among passes.

const passesFactor = 4;
const passesMax = 64;

/** Has each later statement take fewer groups at a time. False if the job has no groups, or as many passes as are worth trying. */
export function addKeyPasses({ job, fallbacks }: Pick<Evaluation, "job" | "fallbacks">): boolean {
  const hasGroups = (step: Step): boolean => (step.kind === "aggregate" || step.kind === "top") && step.keys.length > 0;
  if (fallbacks.keyPasses >= passesMax || !stepsOf(job.plan).some(hasGroups)) return false;
  fallbacks.keyPasses *= passesFactor;
  return true;
}

/** Gives the rows that `compute` does. It is given a function that narrows any relation with the keys to one pass's groups. */
export async function inKeyPasses(
  { task, fallbacks: { keyPasses } }: Pick<Evaluation, "task" | "fallbacks">,
  keys: readonly string[],
  compute: (share: (rows: Relation) => Relation) => Promise<Relation>,
): Promise<Relation> {
  if (keyPasses === 1 || keys.length === 0) return compute((rows) => rows);
  const rowsOfPass = (pass: number): Promise<Relation> =>
    compute((rows) => `(FROM ${rows} WHERE hash(${keys.map(ident)}) % ${keyPasses} = ${pass})`);
  const { name } = await task.sql.table(await rowsOfPass(0));
  for (let pass = 1; pass < keyPasses; pass++)
    await task.scoped(async () => task.sql.run(`INSERT INTO ${name} FROM ${await rowsOfPass(pass)}`));
  return `(FROM ${name})`;
}
