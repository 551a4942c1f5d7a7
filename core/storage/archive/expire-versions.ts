import { assert } from "../../base/errors.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { overlaps, until } from "../../base/time/ranges.ts";
import type { Segment, SegmentPage, StreamEntry } from "../../catalog/entries.ts";
import type { Guard } from "../../catalog/leases.ts";
import { unionOffsets } from "../../catalog/offsets.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { confirmedTime } from "../../catalog/stream/confirmed-time.ts";
import { archivedIn, streamIn } from "../../catalog/stream/read.ts";
import { recordPruned, recordVersionsExpiring } from "../../catalog/stream/transitions.ts";
import { decoderOf, type StreamSpec } from "../../plan/stream-spec.ts";
import { inOffsets } from "../../sql/offsets-sql.ts";
import type { Session } from "../../sql/session.ts";
import { ident, micros, partitionBy, type Relation, unionAll } from "../../sql/text.ts";
import { findSegmentsWhere, planUnpackingTo } from "../index/read-segments.ts";
import { segmentRows } from "../scan.ts";
import { positions } from "../source/decode/decode-sql.ts";
import type { StorageTask } from "../tasks/task.ts";
import { isWholeVersionSql } from "../whole-versions.ts";
import { overdueShare } from "./expire.ts";
import { listTrimmed, trimSegment } from "./trim-segment.ts";

// A table's `archive.keep` drops the versions that had been replaced by some time. Only the data says which those are, so
// it goes in rounds, each of which reads the keys of all of the table's old versions.

/** One round: it looks at the versions before a time, among those that every job has taken in. */
export type Pruning = NonNullable<StreamEntry["pruned"]>;

/** A round, if one may find enough to be worth its reading. `neededFrom` gives the earliest time of any job's lookups. */
export function planPruning(
  snapshot: Snapshot,
  stream: StreamSpec,
  includedBy: number,
  neededFrom: () => number,
): Pruning | undefined {
  const { name, keepMs } = stream;
  if (!stream.table || keepMs === undefined) return undefined;
  const before = Math.min(confirmedTime(snapshot, name) - keepMs, neededFrom());
  const old = archivedIn(snapshot, name).filter(isIn({ before, readTo: includedBy }));
  // What is to be decoded again may turn out to have other keys or times.
  if (old.length === 0 || old.some(({ decoder }) => decoder !== decoderOf(stream))) return undefined;
  const readTo = Math.max(...old.map((entry) => entry.readTo));
  const last = streamIn(snapshot, name).pruned;
  const isDue = !last || readTo > last.readTo || before - last.before >= keepMs * overdueShare;
  return isDue ? { before, readTo } : undefined;
}

function isIn({ before, readTo }: Pruning): (entry: Segment | SegmentPage) => boolean {
  return (entry) => entry.readTo <= readTo && overlaps(entry.times, until(before));
}

/** Makes a round. Each segment is a commit of its own, which `check` may refuse if a job needs the versions after all. */
export async function pruneVersions(
  task: StorageTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  pruning: Pruning,
  check: Guard,
): Promise<void> {
  const { catalog, pages, sql } = task;
  const { name } = stream;
  const { before, readTo } = pruning;
  const segments = await findSegmentsWhere(pages, task.pin(snapshot), name, isIn(pruning));
  const found = await replacedVersions(task, snapshot, stream, segments, before);
  const [[from = 0, last = 0] = []] = await sql.numbers(
    `SELECT min(_replacedAt) // 1000, max(_replacedAt) // 1000 FROM ${found}`,
  );
  let dropped = 0;
  for (const { segment, replaced } of await segmentsToTrim(sql, segments, found)) {
    const dropsUndated = timeOf(snapshot.stamp - segment.readTo) > (stream.keepMs ?? Infinity);
    const trimmed = await task.scoped(() =>
      trimSegment(task, snapshot, stream, {
        segment,
        before,
        dropsUndated,
        replaced: { positions: replaced, by: last },
      }),
    );
    const unpack = await planUnpackingTo(pages, catalog.latest, name, segment);
    await catalog.commit((draft) => {
      check(draft);
      unpack(draft);
      // The table's rows are all still there, so no time has expired.
      listTrimmed(draft, stream, { ...trimmed, expired: { ...trimmed.expired, times: [] } });
      if (dropped === 0) recordVersionsExpiring(draft, name, { from, to: last + 1 }, readTo);
    });
    dropped += trimmed.expired.accepted;
  }
  await catalog.commit((draft) => {
    check(draft);
    recordPruned(draft, name, pruning);
  });
  if (dropped === 0) return;
  const by = formatInstant(last);
  const message = `Expired ${dropped} versions of "${name}" that had been replaced by ${by}, as archive.keep asks.`;
  task.logger.info({ stream: name, accepted: dropped, to: by }, message);
}

/** The segments that have versions among those `found`. Any that go whole are first, so the others' footers tell of them. */
async function segmentsToTrim(
  sql: Session,
  segments: readonly Segment[],
  found: Relation,
): Promise<{ segment: Segment; replaced: Relation }[]> {
  const counted: { segment: Segment; replaced: Relation; kept: number }[] = [];
  for (const segment of segments) {
    const replaced = `(SELECT ${positions} FROM ${found} WHERE ${inOffsets(segment.offsets)})`;
    const [[count = 0] = []] = await sql.numbers(`SELECT count(*) FROM ${replaced}`);
    if (count > 0) counted.push({ segment, replaced, kept: segment.accepted - count });
  }
  return counted.sort((a, b) => a.kept - b.kept);
}

/** A table of the positions of the versions that come before their key's last whole one, and of that one's time. */
async function replacedVersions(
  task: StorageTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  segments: readonly Segment[],
  before: number,
): Promise<Relation> {
  assert(stream.table, "only a table has versions");
  const offsets = unionOffsets(segments.map((segment) => segment.offsets));
  const stored = unionAll(await segmentRows(task, snapshot, stream, segments, offsets));
  const time = `epoch_us(${ident(stream.time)})`;
  const order = `struct_pack(time := ${time}, ${positions})`;
  const last = `max(${order}) FILTER (${isWholeVersionSql(stream.table)}) OVER (${partitionBy(stream.table.keys)})`;
  const versions = `(SELECT ${positions}, ${order} AS _order, ${last} AS _last FROM ${stored} WHERE ${time} < ${micros(before)})`;
  return (
    await task.sql.table(`(SELECT ${positions}, _last.time AS _replacedAt FROM ${versions} WHERE _order < _last)`)
  ).name;
}
