import type { Range } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { isNeverComputed } from "../../catalog/job/slices.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { checkListing, reportPairs } from "../../engine/compare/compare-rows.ts";
import { joinParts } from "../../engine/compare/join-parts.ts";
import { pairColumns, pairRows, type Sides } from "../../engine/compare/pair-rows.ts";
import { zoneOf } from "../../engine/compare/plan-zone.ts";
import type { ListingOptions } from "../../engine/compare/reports.ts";
import type { Session, Table } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import type { InputFile } from "../import/read-file.ts";
import { mayRepeat, mayRepeatIn, refuseRepeats } from "./check-keys.ts";
import { comparedRange } from "./compared-range.ts";
import { jobRows, otherJobRows } from "./job-rows.ts";
import { textColumn } from "./other-rows.ts";
import { type OtherSide, otherSide } from "./other-side.ts";
import { checkSharesValues, type DiffOrder, type DiffPlan, planDiff } from "./plan-diff.ts";
import { otherFileRows } from "./read-files.ts";
import type { DiffReport, DiffRow } from "./reports.ts";
import { isStray, placeOfRow } from "./survey.ts";
import { statusOfBoth, statusOfPair, unsettledRanges } from "./unsettled.ts";
import { columnDiffers } from "./value-differs.ts";

/** Another job, or the files behind a name that the user gave. */
export type Other = JobSpec | { readonly name: string; readonly files: readonly InputFile[] };

/** Compares a job's stored rows with another job's, from one snapshot, or with those of some files. */
export async function diff(
  task: ScanTask & CatalogTask,
  job: JobSpec,
  other: Other,
  range: Range,
  order: DiffOrder & ListingOptions<DiffRow>,
): Promise<DiffReport> {
  const { sql } = task;
  checkListing(order);
  const plan = planDiff(job, range, order);
  const snapshot = await task.snapshot();
  const own = await jobRows(task, snapshot, job, plan.range);
  if (!hasUniqueKeys(snapshot, plan) && (await mayRepeatIn(sql, plan, own)))
    await refuseRepeats(sql, plan, `"${job.name}"`, own);
  const read =
    "files" in other
      ? await otherFileRows(task, plan, other.name, other.files, order)
      : await otherJobRows(task, snapshot, plan, other);
  const before = await otherSide(sql, plan, read, own);
  checkSharesValues(plan, before);

  const [[ownCount = 0] = []] = await sql.numbers(`SELECT count(*) FROM ${own}`);
  const statusTimes = statusOfBoth(snapshot, job, "files" in other ? undefined : other);
  const unlabelled = sidesOf(plan, before, own);
  const sides: Sides = {
    ...unlabelled,
    label: { name: "status", sql: statusOfPair(statusTimes) },
    parts: await joinParts(task, unlabelled.after, plan.key, ownCount),
  };
  const pairs = await pairRows(sql, sides);
  if (await mayRepeatBefore(sql, pairs, sides, before.survey.rows, ownCount))
    await refuseRepeats(sql, plan, other.name, `(FROM ${before.rows} WHERE NOT ${isStray(plan)})`);

  const { comparison } = await reportPairs(sql, pairs, sides, order);
  const { rows, truncated, ...counts } = comparison;
  const compared = comparedRange(plan);
  return {
    job: job.name,
    other: other.name,
    same: pairs.rows === 0,
    unchanged: ownCount - counts.added - counts.changed,
    ...counts,
    range: compared.range,
    key: plan.key,
    compared: Object.keys(sides.differs),
    onlyInJob: Object.keys(plan.columns).filter((name) => !before.found.includes(name)),
    onlyInOther: before.others,
    unsettled: await unsettledRanges(sql, pairs, statusTimes, plan.range),
    unreadable: before.survey.unreadable,
    problems: before.problems,
    notes: [...compared.notes, ...before.notes],
    rows,
    truncated,
  };
}

/** Whether the plan makes sure of it. Rows that an earlier version computed may have been grouped in another way. */
function hasUniqueKeys(snapshot: Snapshot, { job, identity, key }: DiffPlan): boolean {
  const isOwnWork = jobIn(snapshot, job).slices.every(
    (slice) => slice.version === job.version || isNeverComputed(slice),
  );
  return isOwnWork && identity.isUnique === true && identity.key?.every((name) => key.includes(name)) === true;
}

function sidesOf(plan: DiffPlan, other: OtherSide, own: Relation): Sides {
  const { unfit, strays } = other.survey;
  const shared = Object.entries(plan.columns).filter(([name]) => other.found.includes(name));
  const texts = new Map(unfit.map((name) => [name, textColumn(plan, name)]));
  const leniency = { tolerance: plan.tolerance, isCsv: other.isCsv };
  const differs = shared
    .filter(([name]) => !plan.key.includes(name))
    .map(([name, type]) => [name, columnDiffers(name, type, texts.get(name), leniency)]);
  // A row whose key can't be read gets one that no other row has.
  const marked = (rows: Relation, stray: string): Relation => `(SELECT *, (${stray})::VARCHAR AS _stray FROM ${rows})`;
  const columns = Object.fromEntries(shared);
  return {
    before: { rows: marked(other.rows, `CASE WHEN ${isStray(plan)} THEN ${placeOfRow} END`), columns, texts },
    after: { rows: marked(own, "NULL"), columns: plan.columns },
    key: strays > 0 ? [...plan.key, "_stray"] : plan.key,
    differs: Object.fromEntries(differs),
    zone: zoneOf(plan.job.plan),
  };
}

/**
 * Whether a key may repeat on the other side, given that none does on the job's. If none does, each side has as many
 * rows that found a partner, and those that found none are few enough to look at. That saves a pass over all of them.
 */
async function mayRepeatBefore(
  sql: Session,
  pairs: Table,
  sides: Sides,
  beforeCount: number,
  afterCount: number,
): Promise<boolean> {
  const [[added = 0, removed = 0] = []] = await sql.numbers(
    `SELECT count(*) FILTER (_change = 'added'), count(*) FILTER (_change = 'removed') FROM ${pairs.name}`,
  );
  if (beforeCount - removed !== afterCount - added) return true;
  return mayRepeat(sql, pairColumns(sides).key, `(FROM ${pairs.name} WHERE _change = 'removed')`);
}
