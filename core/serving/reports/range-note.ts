import { allTime, type Range } from "../../base/time/ranges.ts";
import { coversAllTime } from "../../operators/common/analysis/output-windows.ts";
import { planOf, type Source } from "./query.ts";

/** The note for a range that can't filter a job's rows, or undefined if it can, or if none was given. */
export function rangeNote(source: Source, range: Range): string | undefined {
  return isBounded(range) && coversAllTime(planOf(source)) ? allTimeNote(source.name) : undefined;
}

export function isBounded(range: Range): boolean {
  return range.from !== allTime.from || range.to !== allTime.to;
}

/**
 * What to tell someone who gave a range for rows that cover all time, and so are in every range. It is a note and not a
 * refusal, since the console, and programs that ask the same of every job, pass a range whatever the job.
 */
export function allTimeNote(name: string): string {
  return (
    `"${name}" groups its records with no window. Such rows cover all time, so the range doesn't filter them. ` +
    'For results by time, add a window before the grouping, such as .window(tumbling("1d")).'
  );
}
