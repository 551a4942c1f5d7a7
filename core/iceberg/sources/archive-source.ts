import { rm } from "node:fs/promises";
import { settleAll } from "../../base/concurrency.ts";
import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { type Schema, typeIn } from "../../base/schema/data-type.ts";
import { hull, union } from "../../base/time/ranges.ts";
import type { Segment, SegmentPage } from "../../catalog/entries.ts";
import { heightOf } from "../../catalog/index/pages.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { archivedIn, recordsKeptFrom } from "../../catalog/stream/read.ts";
import { firstApplying, streamStatus } from "../../engine/status.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { copyFooter } from "../files/footers.ts";
import { statisticsOf } from "../files/statistics.ts";
import { childrenOf, icebergTypeOf } from "../format/fields.ts";
import type { IndexNode } from "../state.ts";
import { compareIndexes } from "./index-changes.ts";
import type { TableSource, Update } from "./source.ts";

const positionColumns: Schema = { _source: plain("int"), _partition: plain("int"), _offset: plain("bigint") };

/**
 * A stream's archive, whose segments are the table's data files as they are. Undefined while some segments have a column
 * of another type than today's, which lasts until a run has decoded them again.
 */
export function archiveSource(snapshot: Snapshot, stream: StreamSpec): TableSource | undefined {
  const archived = archivedIn(snapshot, stream.name).filter(({ accepted }) => accepted > 0);
  if (!archived.every(({ schema }) => canBeReadAs(schemaIn(snapshot, schema), stream.columns))) return undefined;
  const status = streamStatus(snapshot, { kind: "scan", stream, columns: stream.columns });
  const inLog = snapshot.all("read", stream.name).flatMap(({ times }) => times);
  const roots = archived.map(nodeOf);
  return {
    streams: [stream.name],
    columns: { ...stream.columns, ...positionColumns },
    timeColumn: stream.time,
    status: firstApplying({ ...status, partial: union(status.partial, inLog) }),
    keptFrom: recordsKeptFrom(snapshot, stream.name),
    progress: { definition: "archive", roots },
    update: (update, before) => listSegments(update, before?.roots ?? [], roots),
  };
}

/** Readers give null for a column that a file lacks, and ignore one that the table lacks, as `query` does. */
function canBeReadAs(stored: Schema, wanted: Schema): boolean {
  return Object.entries(wanted).every(([name, type]) => {
    const was = typeIn(stored, name);
    return !was || (icebergTypeOf(was) === icebergTypeOf(type) && canBeReadAs(childrenOf(was), childrenOf(type)));
  });
}

function nodeOf(entry: Segment | SegmentPage): IndexNode {
  const { file, times, accepted } = entry;
  return { id: file.key, height: heightOf(entry), file, times: hull(union(times)), rows: accepted };
}

async function listSegments(
  update: Update,
  oldRoots: readonly IndexNode[],
  roots: readonly IndexNode[],
): Promise<void> {
  const { task, files } = update;
  const { before, after } = await compareIndexes(oldRoots, roots, async ({ file }) => {
    assert(file, "a page has a file");
    const entries = (await task.pages.read(file)) as readonly (Segment | SegmentPage)[];
    return entries.filter(({ accepted }) => accepted > 0).map(nodeOf);
  });
  const goneTimes = union([...before.values()].flatMap(({ id, times }) => (after.has(id) ? [] : times)));
  for (const data of await files.during(goneTimes))
    if (before.has(data.file.key) && !after.has(data.file.key)) files.remove(data);

  const added = [...after.values()].filter(({ id }) => !before.has(id));
  for (let first = 0; first < added.length; first += limits.pageEntriesMax)
    await addSegments(update, added.slice(first, first + limits.pageEntriesMax));
}

async function addSegments({ task, store, files }: Update, nodes: readonly IndexNode[]): Promise<void> {
  const segments = nodes.map(({ file, times: [times], rows }) => {
    assert(file && times, "a segment with records has a file and times");
    return { file, times, rows, footer: task.newPath() };
  });
  for (let first = 0; first < segments.length; first += limits.transfersAtOnceMax) {
    const some = segments.slice(first, first + limits.transfersAtOnceMax);
    await settleAll(some.map(({ file, footer }) => copyFooter(store, file, footer)));
  }
  const footers = segments.map(({ footer }) => footer);
  const statistics = await statisticsOf(task, files.context.fields, footers);
  await settleAll(footers.map((footer) => rm(footer)));
  for (const [at, { file, times, rows }] of segments.entries())
    files.add({ file, times, rows, columns: statistics[at] ?? {}, added: files.context.commit });
}
