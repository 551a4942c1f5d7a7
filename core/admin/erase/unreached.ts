import type { Snapshot } from "../../catalog/snapshot.ts";
import { archivedIn, sumCounts } from "../../catalog/stream/read.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import type { Log } from "../../ports/log.ts";
import type { Store } from "../../ports/store.ts";
import { storedTextSql } from "../../storage/erased/field-text.ts";
import type { GivenValues } from "./given-values.ts";
import type { Unreached } from "./reports.ts";
import type { Survey } from "./survey.ts";

/** All that decides where values may outlast their erasure. */
export interface Surroundings {
  readonly snapshot: Snapshot;
  readonly stream: StreamSpec;
  readonly streams: readonly StreamSpec[];
  readonly log: Log;
  readonly store: Store;
  /** The keys of objects in the stream's folder that the catalog can't account for. */
  readonly unknown: readonly string[];
  readonly hasSite: boolean;
  readonly fields: GivenValues["fields"];
  readonly mentions: Survey["mentions"];
}

/** The places outside the stream's own tiers. What results keep is in their part of the report. */
export function unreachedBy(around: Surroundings): Unreached[] {
  const places: [Unreached["place"], string | false][] = [
    ["log", inLog(around)],
    [
      "backups",
      "Backups from before now may hold the values. A restore erases them again, but the files are yours to delete.",
    ],
    ["store", inStore(around.store)],
    ["objects", inUnknownObjects(around)],
    ["sites", around.hasSite && "Other sites keep whatever they have been sent. Erase there too."],
    ["streams", inOtherStreams(around)],
    ["mentions", inMentions(around.mentions)],
    ["records", inUnsearchedRecords(around)],
  ];
  return places.flatMap(([place, detail]) => (detail ? { place, detail } : []));
}

function inLog({ log, stream }: Surroundings): string | false {
  if (log.erase) return false;
  return `Topic "${stream.topic}" in ${log.label} is not ours to change. It keeps the messages until its retention or compaction drops them, and they are left out whenever they are read.`;
}

function inStore(store: Store): string {
  return /^\w+:\/\//.test(store.locate("streams"))
    ? `If ${store.label} keeps versions of deleted objects, or is replicated, those copies hold the values.`
    : "Snapshots of the disk, and its free blocks, may hold the values.";
}

function inUnknownObjects({ store, unknown }: Surroundings): string | false {
  const [first] = unknown;
  return (
    first !== undefined &&
    `Objects that the catalog doesn't list, and that may be the only copy of their records: ${unknown.length}, such as ${store.locate(first)}. They were not searched.`
  );
}

function inOtherStreams({ stream, streams }: Surroundings): string | false {
  const others = streams.filter(
    (other) => other !== stream && other.topic === stream.topic && other.log === stream.log,
  );
  const names = others.map(({ name }) => `"${name}"`).join(", ");
  return others.length > 0 && `The same topic is archived under other names too: ${names}. Erase from each.`;
}

function inMentions(mentions: number | undefined): string | false {
  if (mentions === undefined) return "Messages that stay were not searched for the values in their other fields.";
  return mentions > 0 && `Messages that stay, though they have one of the values somewhere else in them: ${mentions}.`;
}

/** Without its raw message, nothing says whether a record had a field that no column declares. */
function inUnsearchedRecords({ snapshot, stream, fields }: Surroundings): string | false {
  if (storedTextSql(declaredColumns(stream), fields) !== undefined) return false;
  const { accepted } = sumCounts(archivedIn(snapshot, stream.name).filter(({ lossless }) => !lossless));
  return (
    accepted > 0 &&
    `Records that are archived without their raw messages, and so could not be matched: ${accepted}. Erase them by a declared column.`
  );
}
