import { formatRange } from "../../base/time/instant.ts";
import { intersect, type Range, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { pairTime } from "../../engine/compare/pair-rows.ts";
import { isUnsettled, jobStatus, statuses } from "../../engine/status.ts";
import type { Status } from "../../ports/sink.ts";
import type { Session, Table } from "../../sql/session.ts";
import { inRanges, quote } from "../../sql/text.ts";
import type { DiffReport } from "./reports.ts";

/** Some statuses, each with its times. No instant is under two. */
export type StatusTimes = readonly { readonly status: Status; readonly times: Ranges }[];

/** Each instant has the least settled status that either job has there. */
export function statusOfBoth(snapshot: Snapshot, job: JobSpec, other: JobSpec | undefined): StatusTimes {
  const own = jobStatus(snapshot, job);
  const others = other ? jobStatus(snapshot, other) : own;
  let taken: Ranges = [];
  return statuses.map((status) => {
    const times = subtract(union(own[status], others[status]), taken);
    taken = union(taken, times);
    return { status, times };
  });
}

export function statusOfPair(all: StatusTimes): string {
  const cases = all.map(({ status, times }) => `WHEN ${inRanges(pairTime, times)} THEN ${quote(status)}`);
  return `CASE WHEN ${pairTime} IS NULL THEN NULL ${cases.join(" ")} END`;
}

/** The unsettled parts of a range that have some of the differences. */
export async function unsettledRanges(
  sql: Session,
  pairs: Table,
  all: StatusTimes,
  range: Range,
): Promise<DiffReport["unsettled"]> {
  const parts = all
    .filter(({ status }) => isUnsettled(status))
    .flatMap(({ status, times }) => intersect(times, [range]).map((part) => ({ status, part })))
    .sort((a, b) => a.part.from - b.part.from);
  if (parts.length === 0) return [];
  const [counts = []] = await sql.numbers(
    `SELECT ${parts.map(({ part }) => `count(_time) FILTER (${inRanges("_time", [part])})`)} FROM ${pairs.name}`,
  );
  return parts
    .map(({ status, part }, at) => ({ ...formatRange(part), status, differences: counts[at] ?? 0 }))
    .filter(({ differences }) => differences > 0);
}
