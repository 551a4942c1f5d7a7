import { limits } from "../../base/limits.ts";
import type { Changes } from "../../sql/changes.ts";
import { difference, signed, withSign } from "../../sql/changes.ts";
import type { Session } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import { emptyRows, unionAll } from "../../sql/text.ts";
import type { TrackedInput } from "../common/evaluation/tracked-input.ts";
import { trackInput, withChanges } from "../common/evaluation/tracked-input.ts";
import type { ChangesRequest } from "../operator.ts";
import { rightTimesOf } from "./analysis.ts";
import { inReach, joinSql, keysEqual } from "./join-sql.ts";
import { checkPartners } from "./partners.ts";
import type { JoinStep } from "./step.ts";

/** Joins just the left rows that the changes touch, before and after, and subtracts the one result from the other. */
export async function joinChanges(step: JoinStep, request: ChangesRequest): Promise<Changes | undefined> {
  const { increment, times, path } = request;
  const left = await trackInput(request, step.left, times, `${path}l`);
  const right = await trackInput(request, step.right, rightTimesOf(step, times), `${path}r`);
  const rows = left.changes || right.changes ? await changedPairs(increment.task.sql, step, left, right) : undefined;
  await left.advance();
  await right.advance();
  if (rows === undefined) return undefined;
  // In any other join, a new partner replaces a row that had a null or another partner.
  const onlyAddsPairs = step.type === "inner" && step.pick === "all";
  return { rows, mayRetract: !onlyAddsPairs || Boolean(left.changes?.mayRetract || right.changes?.mayRetract) };
}

async function changedPairs(sql: Session, step: JoinStep, left: TrackedInput, right: TrackedInput): Promise<Relation> {
  const allLeft = await left.before();
  const allRight = await right.before();
  const leftChanges = left.changes?.rows ?? signed(emptyRows(step.left.columns), 1);
  const rightChanges = right.changes?.rows ?? signed(emptyRows(step.right.columns), 1);
  const sameKey = keysEqual(step, "_l", "_r");

  // The left rows whose result may change: those with a changed partner in range, and those that are retracted.
  const nearChangedPartner = `(FROM ${allLeft} _l SEMI JOIN ${rightChanges} _r ON ${sameKey} AND ${inReach(step, "_l", "_r")})`;
  const retracted = withSign(leftChanges, -1);
  const { name: oldLeft } = await sql.table(
    left.changes?.mayRetract
      ? unionAll([`(FROM ${nearChangedPartner} ANTI JOIN ${retracted} USING (_id))`, retracted])
      : nearChangedPartner,
  );

  // The right rows that those, or the new left rows, may pair with.
  const seekingPartners = unionAll([oldLeft, withSign(leftChanges, 1)]);
  const oldRight = await sql.table(`(FROM ${allRight} _r SEMI JOIN ${seekingPartners} _l ON ${sameKey})`);

  const newLeft = withChanges(oldLeft, left.changes);
  const newRight = withChanges(oldRight.name, right.changes);
  if (oldRight.rows + (right.changes?.count ?? 0) > limits.partnersMax)
    await checkPartners(sql, step, newLeft, newRight);
  return difference(step.columns, joinSql(step, oldLeft, oldRight.name), joinSql(step, newLeft, newRight));
}
