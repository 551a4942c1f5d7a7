import { limits } from "../base/limits.ts";
import { coarsenRanges } from "../base/time/buckets.ts";
import { formatInstant, formatRange } from "../base/time/instant.ts";
import { allTime, since, subtract, union } from "../base/time/ranges.ts";
import { isUnsettled, statuses } from "../engine/status.ts";
import type { TableSource } from "./sources/source.ts";

/** What a snapshot says of its own completeness. Status changes while rows stay the same, so rows have only their time. */
export interface Completeness {
  /** Every row from the first that is kept up to this time is complete. Undefined if not even the first is. */
  readonly completeTo: number | undefined;
  /** The entries of the snapshot's summary. */
  readonly summary: Readonly<Record<string, string>>;
}

export function completenessOf({ status, keptFrom, timeColumn }: TableSource): Completeness {
  const incomplete = statuses
    .filter(isUnsettled)
    .flatMap((name) => {
      const times = coarsenRanges(status[name], limits.predicateRangesMax);
      return times.map((range) => ({ ...range, status: name }));
    })
    .sort((a, b) => a.from - b.from);
  const firstIncomplete = subtract(since(keptFrom), union(status.complete, status.sealed))[0]?.from ?? allTime.to;
  const completeTo = firstIncomplete > keptFrom ? firstIncomplete : undefined;
  const sealedTo = status.sealed.at(-1)?.to;
  return {
    completeTo,
    summary: {
      "continuum.time-column": timeColumn,
      ...(keptFrom > allTime.from && { "continuum.kept-from": formatInstant(keptFrom) }),
      ...(sealedTo !== undefined && { "continuum.sealed-to": formatInstant(sealedTo) }),
      ...(completeTo !== undefined && { "continuum.complete-to": formatInstant(completeTo) }),
      "continuum.incomplete": JSON.stringify(
        incomplete.map((range) => ({ ...formatRange(range), status: range.status })),
      ),
    },
  };
}
