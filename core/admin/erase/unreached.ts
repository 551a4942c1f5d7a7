import type { Snapshot } from "../../catalog/snapshot.ts";
import { archivedIn, sumCounts } from "../../catalog/stream/read.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import type { Log } from "../../ports/log.ts";
import type { Store } from "../../ports/store.ts";
import { storedItemsSql } from "../../storage/erased/field-items.ts";
import { columnOfField, storedTextSql } from "../../storage/erased/field-text.ts";
import type { GivenValues } from "./given-values.ts";
import type { Unreached } from "./reports.ts";
import type { Survey } from "./survey.ts";
import { describePlaces } from "./value-places.ts";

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
    ["streams", inNamesakes(around)],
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

function sharesTopic(a: StreamSpec, b: StreamSpec): boolean {
  return a.topic === b.topic && a.log === b.log;
}

function inOtherStreams({ stream, streams }: Surroundings): string | false {
  const others = streams.filter((other) => other !== stream && sharesTopic(other, stream));
  const names = others.map(({ name }) => `"${name}"`).join(", ");
  return others.length > 0 && `The same topic is archived under other names too: ${names}. Erase from each.`;
}

/** A column of the same name may mean something else, so these are only suggested. */
function inNamesakes({ stream, streams, fields }: Surroundings): string | false {
  const names = new Set(fields.flatMap((field) => [field.name, columnOfField(stream, field) ?? field.name]));
  const others = streams.flatMap((other) => {
    const shared = Object.keys(declaredColumns(other)).filter((name) => names.has(name));
    return shared.length > 0 && !sharesTopic(other, stream) ? `"${other.name}" (${shared.join(", ")})` : [];
  });
  return (
    others.length > 0 &&
    `Other streams and tables have a column of the same name: ${others.join(", ")}. They were not searched. Erase from each in which it means the same.`
  );
}

function inMentions(mentions: Survey["mentions"]): string | false {
  if (mentions === undefined) return "Messages that stay were not searched for the values in their other fields.";
  const { count, places } = mentions;
  const where = places.size > 0 ? ` It is in: ${describePlaces(places)}.` : "";
  return (
    count > 0 && `Messages that stay, though they have one of the values somewhere else in them: ${count}.${where}`
  );
}

/** Without its raw message, nothing says whether a record had a field that no column declares. */
function inUnsearchedRecords({ snapshot, stream, fields }: Surroundings): string | false {
  const columns = declaredColumns(stream);
  if (storedTextSql(columns, fields) ?? storedItemsSql(columns, fields)) return false;
  const { accepted } = sumCounts(archivedIn(snapshot, stream.name).filter(({ lossless }) => !lossless));
  return (
    accepted > 0 &&
    `Records that are archived without their raw messages, and so could not be matched: ${accepted}. Erase them by a declared column.`
  );
}
