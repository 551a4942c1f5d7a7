import { formatDuration } from "../../../core/base/time/duration.ts";
import type { JoinRecord, JoinSummary, JoinsReport, KeyRecord } from "../../../core/serving/reports/reports.ts";
import { table } from "../output/table.ts";
import { formatCount, indent, printable, valueText } from "../output/text.ts";

const sides = ["left", "right"] as const;
const reasons = ["waiting", "stalled", "unread", "gap"] as const;
const percentiles = ["min", "p50", "p90", "p99", "max"] as const;
const shownColumns = ["join", "side", "key", "time", "state", "reason", "deadline", "position", "tier"];

export const recordColumns = [...shownColumns, "id"];
const summaryColumns = ["join", "side", "matched", "pending", "expired", "matchRate", ...reasons];

/** A table's rows wait for nothing, so its side is not shown. */
function sidesIn({ table }: JoinSummary): readonly (typeof sides)[number][] {
  return table === undefined ? sides : ["left"];
}

/** Only a join with a table or a condition has misses, and so a column for them. */
export function withMiss(columns: readonly string[], records: readonly JoinRecord[]): readonly string[] {
  return records.some(({ miss }) => miss !== undefined) ? [...columns, "miss"] : columns;
}

/** Only a join with a condition counts the records that failed it. */
export function summaryColumnsOf(joins: readonly JoinSummary[]): readonly string[] {
  return joins.some(({ left }) => left.failedCondition !== undefined)
    ? [...summaryColumns, "failedCondition"]
    : summaryColumns;
}

export function recordRow(record: JoinRecord | KeyRecord): Record<string, unknown> {
  const { join, side, key, time, state, reason, deadline, tier, id, position: _, ...story } = record;
  return { join, side, key, time, state, reason, deadline, position: positionOf(record), tier, id, ...story };
}

export function summaryRows(joins: readonly JoinSummary[]): Record<string, unknown>[] {
  return joins.flatMap((join) =>
    sidesIn(join).map((side) => {
      const { matched, pending, expired, matchRate, reasons: counts, failedCondition } = join[side];
      const byReason = Object.fromEntries(reasons.map((reason) => [reason, counts[reason]]));
      return {
        join: join.name,
        side,
        matched,
        pending,
        expired,
        matchRate,
        ...byReason,
        ...(failedCondition !== undefined && { failedCondition }),
      };
    }),
  );
}

export function describeJoins({ joins, records = [] }: JoinsReport): string {
  if (joins) return joins.map(describeSummary).join("\n\n") || "The job has no joins.";
  if (records.length === 0) return "There are no such records.";
  if (records.every((record): record is KeyRecord => "partners" in record)) {
    return records.map((record) => describeKeyRecord(record, records)).join("\n\n");
  }
  const columns = withMiss(shownColumns, records);
  const rows = records.map(recordRow).map((row) => columns.map((name) => row[name]));
  return table(columns, rows);
}

function describeSummary(join: JoinSummary): string {
  const rows = sidesIn(join).map((side) => {
    const { matched, pending, expired, matchRate, reasons: counts } = join[side];
    // Rounded down, so that 100% means every record.
    const rate = matchRate === null ? "" : `${(Math.floor(matchRate * 1000) / 10).toFixed(1)}%`;
    const why = reasons.filter((reason) => counts[reason] > 0).map((it) => `${it} ${formatCount(counts[it])}`);
    return [side, ...[matched, pending, expired].map(formatCount), rate, why.join(", ")];
  });
  const lines = [table(["side", "matched", "pending", "expired", "match rate", "why pending"], rows)];
  for (const side of sides) {
    const oldest = join[side].oldestPending;
    if (!oldest) continue;
    lines.push(
      printable(`Oldest pending on the ${side}: ${valueText(oldest.key)} at ${oldest.time} (${oldest.reason})`),
    );
  }
  for (const side of sides) {
    const failed = join[side].failedCondition;
    if (failed)
      lines.push(`Unmatched on the ${side} because each partner failed the condition: ${formatCount(failed)}`);
  }
  const { delayMs } = join;
  // A table's version is always earlier, and how much so says nothing of how to write the join.
  if (delayMs && join.table === undefined) {
    lines.push(`Delay to the partner: ${percentiles.map((it) => `${it} ${formatDuration(delayMs[it])}`).join(", ")}`);
  }
  return `Join ${join.name}${join.table === undefined ? "" : `, with table ${join.table}`}\n${indent(lines.join("\n"))}`;
}

function describeKeyRecord(record: KeyRecord, all: readonly KeyRecord[]): string {
  const { join, side, time, state, reason, deadline, storedIn, partners, failedCondition = [], nearMiss } = record;
  const partnerTime = (id: string): string =>
    all.find((other) => other.id === id && other.join === join && other.side !== side)?.time ?? id;
  const lines = [
    `record:    ${valueText(record.record)}`,
    record.position && `stored:    ${positionOf(record)} in ${storedIn ?? record.tier}`,
    partners.length > 0 && `partners:  ${partners.map(partnerTime).join(", ")}`,
    failedCondition.length > 0 && `failed:    ${failedCondition.map(partnerTime).join(", ")}`,
    record.miss && `miss:      ${record.miss}`,
    state !== "matched" && `deadline:  ${deadline ?? "none"}`,
    nearMiss && `near miss: the record at ${nearMiss.time} is ${formatDuration(nearMiss.byMs)} outside the range`,
  ].filter((line) => typeof line === "string");
  const heading = `${time}  ${side} of ${join}: ${state}${reason ? ` (${reason})` : ""}`;
  return `${heading}\n${indent(lines.map(printable).join("\n"))}`;
}

function positionOf({ position }: JoinRecord): string | null {
  return position && `${position.stream}/${position.source}/${position.partition}@${position.offset}`;
}
