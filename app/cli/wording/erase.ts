import type { EraseReport } from "../../../core/admin/erase/reports.ts";
import { formatCount, indent, plural, printable } from "../output/text.ts";
import { describeResultsErased, describeResultsUnreached } from "./erase-results.ts";

export function describeErasure(report: EraseReport): string {
  const { dryRun, notes, unreached } = report;
  const ending = dryRun
    ? "Nothing was changed. To do it, add --yes. That can't be undone."
    : "Messages with these values are dropped from now on.";
  return [
    ...[...notes, ...describeMessages(report), ...describeResultsErased(report)].map(printable),
    "Out of reach:",
    indent([...describeResultsUnreached(report), ...unreached.map(({ detail }) => detail)].map(printable).join("\n")),
    ending,
  ].join("\n");
}

function describeMessages(report: EraseReport): string[] {
  const { stream, dryRun, columns, values, unmatched, records, rejects, tombstones, unread, keys, segments } = report;
  const counts = [
    plural(records, "record"),
    ...(rejects > 0 ? [plural(rejects, "reject")] : []),
    ...(tombstones > 0 ? [plural(tombstones, "tombstone")] : []),
    ...(unread > 0 ? [plural(unread, "unread message")] : []),
  ];
  const by = `${plural(values, "value")} of ${columns.join(" and ")}`;
  const [first, last] = [report.times[0], report.times.at(-1)];
  const hasNone = records + rejects + tombstones + unread === 0;
  const headline = hasNone
    ? `No message in "${stream}" matches the ${by}.`
    : `${dryRun ? "Would erase" : "Erased"} ${new Intl.ListFormat("en-GB").format(counts)} from "${stream}", by ${by}.`;
  return [
    headline,
    first && last && records > 0 && `Their times are from ${first.from} to ${last.to}.`,
    segments > 0 && `Segments ${dryRun ? "to write again" : "written again"}: ${formatCount(segments)}.`,
    keys > 0 && `That is every version of ${plural(keys, "row")}, whose keys are remembered too.`,
    !hasNone && unmatched > 0 && values > 1 && `Values that no message has now: ${formatCount(unmatched)}.`,
  ].filter((line) => typeof line === "string");
}
