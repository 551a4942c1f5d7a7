import { allTime, hull, overlaps, type Range, type Ranges, union, widen } from "../../base/time/ranges.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { byPartition, type Offsets, offsetsOf, offsetsOverlap, subtractOffsets, unionOffsets } from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";
import { confirmedTime } from "./confirmed-time.ts";
import { offsetsRead } from "./coverage.ts";
import { archivedIn, batchesIn, streamIn } from "./read.ts";

/** What `archive.keep` has dropped of a stream. Footers carry it, so that a restore can tell expiry from loss. */
export interface ExpiryNote {
  /** Each of these has expired. Others may have too. */
  readonly offsets: Offsets;
  /** They cover the event times of all that has expired. A table has none. */
  readonly times: Ranges;
  /** For a table: each expired version had been replaced by this time. */
  readonly historyFrom?: number | undefined;
  /** The next segments to expire. One that goes whole leaves no file, so no later footer may tell of it. */
  readonly due?: readonly Due[] | undefined;
}

type Due = Pick<ExpiryNote, "offsets" | "times">;

/** How many runs of expired offsets a footer names in each partition, apart from those next to its own offsets. */
const distantRunsMax = 16;

/** A footer names this many segments that are about to expire, from those within this share of `archive.keep` of it. */
const dueMax = 16;
const dueShare = 0.25;

export function expiryNoteIn(snapshot: Snapshot, stream: StreamSpec): ExpiryNote | undefined {
  const entry = streamIn(snapshot, stream.name);
  const { expired, historyFrom } = entry;
  const due = dueIn(snapshot, stream);
  if (expired.accepted + expired.rejected + expired.tombstones + due.length === 0) return undefined;
  const listed = unionOffsets(batchesIn(snapshot, stream.name).map(({ offsets }) => offsets));
  return { offsets: subtractOffsets(offsetsRead(entry), listed), times: expired.times, historyFrom, due };
}

function dueIn(snapshot: Snapshot, { name, keepMs, table }: StreamSpec): Due[] {
  // A table's versions don't expire by age alone, so one that is missing may have been in force.
  if (keepMs === undefined || table) return [];
  const before = confirmedTime(snapshot, name) - keepMs * (1 - dueShare);
  const endOf = ({ times }: Due): number => times.at(-1)?.to ?? allTime.to;
  const old = archivedIn(snapshot, name).filter((entry) => endOf(entry) <= before);
  const oldest = old.sort((a, b) => endOf(a) - endOf(b)).slice(0, dueMax);
  return oldest.map(({ offsets, times }) => ({ offsets, times: hull(union(times)) }));
}

/** A note, and one for each segment that it says was due, and of which nothing is among the offsets `kept`. */
export function withDueGone(note: ExpiryNote | undefined, kept: Offsets): ExpiryNote[] {
  return note ? [note, ...(note.due ?? []).filter(({ offsets }) => !offsetsOverlap(offsets, kept))] : [];
}

/** All that some notes say has expired. */
export function mergeExpiryNotes(given: readonly (ExpiryNote | undefined)[]): ExpiryNote | undefined {
  const notes = given.flatMap((note) => note ?? []);
  if (notes.length === 0) return undefined;
  const histories = notes.flatMap(({ historyFrom }) => historyFrom ?? []);
  return {
    offsets: unionOffsets(notes.map(({ offsets }) => offsets)),
    times: union(notes.flatMap(({ times }) => times)),
    historyFrom: histories.length > 0 ? histories.reduce((a, b) => Math.max(a, b)) : undefined,
  };
}

/**
 * Cuts a note down for the footer of a segment, so that footers don't grow with the archive. It keeps the runs next to
 * the segment's `own` offsets, and the longest others, which stand for segments that have gone whole.
 */
export function noteBeside(note: ExpiryNote, own: Offsets): ExpiryNote {
  const spans = byPartition(note.offsets).flatMap(([lane, runs]) => {
    const around = widen(own[lane] ?? [], 1, 1);
    const isNext = (run: Range): boolean => overlaps([run], around);
    const distant = runs.filter((run) => !isNext(run)).sort((a, b) => b.to - b.from - (a.to - a.from));
    return [...runs.filter(isNext), ...distant.slice(0, distantRunsMax)].map((run) => ({ ...run, lane }));
  });
  return { ...note, offsets: offsetsOf(spans) };
}
