import { type ChangeCounts, type Comparison, type RowChange, totalOf } from "../../../core/engine/compare/reports.ts";
import { table } from "../output/table.ts";
import { formatCount, indent, plural, valueText } from "../output/text.ts";

/** `--json` has every day. */
const daysShown = 62;

export function describeCounts({ added, changed, removed }: ChangeCounts): string {
  return `${plural(added, "row")} added, ${formatCount(changed)} changed, ${formatCount(removed)} removed`;
}

/** The counts by column and by day, and then the rows, as lines. `label` names a field of the rows to show as well. */
export function describeComparison<Change extends RowChange>(
  comparison: Comparison<Change>,
  label?: keyof Change & string,
): string[] {
  const { byColumn, byDay, rows, truncated } = comparison;
  const section = (title: string, text: string): string[] => ["", `${title}:`, indent(text)];
  const columns = byColumn.map(({ column, changed }) => [column, formatCount(changed)]);
  const listed = `${formatCount(rows.length)} of ${plural(totalOf(comparison), "difference")} listed.`;
  return [
    ...(columns.length > 0 ? section("By column", table(["column", "changed"], columns)) : []),
    ...(byDay.some(({ day }) => day !== null) ? section("By day", describeDays(byDay)) : []),
    ...(rows.length > 0 ? section("Rows (before → after)", describeRows(rows, label)) : []),
    ...(truncated ? ["", `${listed} List more with --limit, or write them all with --output FILE.`] : []),
  ];
}

function describeDays(byDay: Comparison["byDay"]): string {
  const days = byDay
    .slice(0, daysShown)
    .map(({ day, added, changed, removed }) => [day ?? "no time", ...[added, changed, removed].map(formatCount)]);
  const more =
    byDay.length > daysShown ? `\nAnd ${plural(byDay.length - daysShown, "more day")}, which --json has.` : "";
  return table(["day", "added", "changed", "removed"], days) + more;
}

function describeRows<Change extends RowChange>(
  rows: readonly Change[],
  label: (keyof Change & string) | undefined,
): string {
  const columns = [...new Set(rows.flatMap(({ before, after }) => Object.keys({ ...after, ...before })))];
  const labels = label === undefined ? [] : [label];
  return table(
    ["change", ...labels, ...columns],
    rows.map((row) => [row.change, ...labels.map((name) => row[name]), ...columns.map((name) => cellOf(row, name))]),
  );
}

function cellOf({ before, after, columns }: RowChange, name: string): unknown {
  if (!columns.includes(name)) return (after ?? before)?.[name];
  return `${shown(before?.[name])} → ${shown(after?.[name])}`;
}

/** Beside an arrow, a null, empty text and spaces at either end must be seen. */
function shown(value: unknown): string {
  if (value === null || value === undefined) return "null";
  return typeof value === "string" && /^$|^null$|^\s|\s$/.test(value) ? JSON.stringify(value) : valueText(value);
}
