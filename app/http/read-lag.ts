import { limits } from "../../core/base/limits.ts";
import type { Hole, StreamEntry } from "../../core/catalog/entries.ts";
import { type Offsets, offsetsOf, offsetsOverlap } from "../../core/catalog/offsets.ts";
import type { FailureStatus } from "../../core/serving/reports/reports.ts";
import { readableHoles } from "../../core/storage/source/plan-reads.ts";

/** Past this many sightings of one stream's backlog, every other one is forgotten. */
const sightingsMax = 64;

/** Offsets that were unread at a time. */
interface Sighting {
  readonly at: number;
  readonly unread: Offsets;
}

/**
 * How long reading has been behind: since the oldest unread offset was noted, or since the log could last be read.
 * The catalog doesn't say when a partition became unreachable, and forgets when holes that it merges were noted, so
 * this remembers what earlier scrapes saw.
 */
export class ReadLag {
  readonly #sightings = new Map<string, Sighting[]>();
  readonly #unreadableSince = new Map<string, number>();

  seconds(stream: string, entry: StreamEntry, failures: readonly FailureStatus[], now: number): number {
    const since = Math.min(this.#behindSince(stream, entry, now), this.#failingSince(stream, failures, now));
    return Math.max(now - since, 0) / 1000;
  }

  #behindSince(stream: string, entry: StreamEntry, now: number): number {
    // Skipped offsets that a re-run has asked for are old, and no sign of falling behind.
    const holes = readableHoles(entry).filter(({ wanted }) => !wanted);
    const unread = offsetsOf(holes);
    const latest = { at: holes.reduce((oldest, hole) => Math.min(oldest, notedAt(hole)), now), unread };
    const standing = [...(this.#sightings.get(stream) ?? []), latest].filter((each) =>
      offsetsOverlap(each.unread, unread),
    );
    this.#sightings.set(stream, standing.length > sightingsMax ? standing.filter((_, at) => at % 2 === 0) : standing);
    return Math.min(now, ...standing.map(({ at }) => at));
  }

  #failingSince(stream: string, failures: readonly FailureStatus[], now: number): number {
    const reads = failures.filter(({ doing }) => doing.startsWith("reading"));
    if (reads.length === 0) {
      this.#unreadableSince.delete(stream);
      return now;
    }
    const noted = reads.map(({ since }) => (since === null ? now : Date.parse(since)));
    const since = Math.min(this.#unreadableSince.get(stream) ?? now, ...noted);
    this.#unreadableSince.set(stream, since);
    return since;
  }
}

/** When a hole was noted. Its times end `futureMs` and one millisecond after that. */
function notedAt({ times }: Hole): number {
  return times.to - limits.futureMs - 1;
}
