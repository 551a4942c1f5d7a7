import type { ErasedJob, ResultsErased } from "../../../core/admin/erase/erase-from-results.ts";
import type { Scrubbed } from "../../../core/admin/erase/scrub.ts";
import type { TimeRange } from "../../../core/base/time/instant.ts";
import { formatCount, plural } from "../output/text.ts";

type Report = Partial<ResultsErased & Scrubbed> & { readonly dryRun: boolean };

const listed = (names: readonly string[]): string =>
  new Intl.ListFormat("en-GB").format(names.map((name) => `"${name}"`));

/** What an erasure did to results, or would do. */
export function describeResultsErased({ jobs = [], dryRun }: Report): string[] {
  const recomputed = jobs.filter((job) => job.recomputed.length > 0).map(({ job }) => job);
  return [
    ...(recomputed.length > 0
      ? [`Jobs ${dryRun ? "to compute again" : "computed again"}: ${listed(recomputed)}.`]
      : []),
    ...jobs
      .filter(({ rowsDeleted }) => rowsDeleted > 0)
      .map(({ job, rowsDeleted }) => `Deleted ${plural(rowsDeleted, "row")} of "${job}" that can't be computed again.`),
    ...jobs.flatMap(({ job, sealed, changesSealed, sealedRows }) => {
      if (!changesSealed) return [];
      if (dryRun) return sealed.length > 0 ? `It would change sealed rows of "${job}", ${span(sealed)}.` : [];
      return sealedRows > 0
        ? `Took the records out of ${plural(sealedRows, "row")} of "${job}" at sealed times, and recorded that among its seals.`
        : [];
    }),
  ];
}

/** Where results, the catalog or caches may still hold the values. */
export function describeResultsUnreached(report: Report): string[] {
  const { jobs = [], backups = [], stoppedProcesses = [], catalogScrubbed, dryRun } = report;
  return [
    ...jobs.flatMap((job) => [...sealedIn(job, dryRun), ...unreachedIn(job)]),
    ...(jobs.some(({ inConfig, expired }) => !inConfig || expired.length > 0)
      ? ["Where results can't be computed again, rows with a value in an erased column go, and other totals stay."]
      : []),
    ...backups.map((takenAt) => `The backup of ${takenAt} lists files that are now deleted. Take a new one.`),
    ...stoppedProcesses.map(
      ({ machine, pid }) =>
        `Process ${pid} on ${machine} has died. Its cache is emptied when its data folder is next used, or you can delete it.`,
    ),
    ...(catalogScrubbed === false ? ["The catalog could not be scrubbed, so its files may keep old entries."] : []),
  ];
}

function sealedIn({ job, sealed, changesSealed, sealedRows }: ErasedJob, dryRun: boolean): string[] {
  if (changesSealed || (dryRun ? sealed.length : sealedRows) === 0) return [];
  const rows = dryRun
    ? `Its sealed rows ${span(sealed)} may keep`
    : `Its sealed rows, ${formatCount(sealedRows)} in all, keep`;
  return [
    `Job "${job}" is sealed. ${rows} what was made of the records, as do their adjustments and the jobs that read them. Add --sealed to change those too.`,
  ];
}

function unreachedIn(erased: ErasedJob): string[] {
  const { job, expired, inConfig, rowsLeft, mirrored, sinksKeepBefore, sinksRefusing } = erased;
  return [
    !inConfig && `Job "${job}" is not in the config, or not with its current code, so it is not computed again.`,
    inConfig && expired.length > 0 && `Some input of "${job}" has expired, for its results ${span(expired)}.`,
    rowsLeft > 0 && `Job "${job}" still has an erased text in ${plural(rowsLeft, "row")}.`,
    mirrored &&
      `Other sites copy the rows of "${job}". They get the deletes, and their files keep the old rows for a time.`,
    sinksKeepBefore !== null &&
      `The sinks of "${job}" may have rows from before ${sinksKeepBefore}, which the job no longer keeps. Delete those there.`,
    sinksRefusing.length > 0 &&
      `Deletes of "${job}" were refused by ${listed(sinksRefusing)}. Remove the cause, and use "continuum rejects ${job} --retry".`,
  ].filter((line) => typeof line === "string");
}

function span(ranges: readonly TimeRange[]): string {
  const [from = "", to = ""] = [ranges[0]?.from, ranges.at(-1)?.to];
  if (to.startsWith("9999")) return from.startsWith("000") ? "over all time" : `from ${from} on`;
  return from.startsWith("000") ? `before ${to}` : `from ${from} to ${to}`;
}
