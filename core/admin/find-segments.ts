import { rmSync } from "node:fs";
import { ContinuumError } from "../base/errors.ts";
import type { Segment, StoredFile } from "../catalog/entries.ts";
import { countOffsets } from "../catalog/offsets.ts";
import { checkFormat } from "../catalog/project.ts";
import { schemaId } from "../catalog/schemas.ts";
import { withoutRaw } from "../catalog/stream/segments.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { decoderOf } from "../plan/stream-spec.ts";
import type { StoredObject } from "../ports/store.ts";
import { quote } from "../sql/text.ts";
import type { RepairContext } from "../storage/archive/repair-segment.ts";
import type { SegmentFooter } from "../storage/archive/write-segment.ts";
import { segmentFormat } from "../storage/archive/write-segment.ts";
import { hashFile } from "../storage/cache/file-cache.ts";
import type { SqlTask } from "../storage/tasks/task.ts";

export interface FoundSegment {
  readonly footer: SegmentFooter;
  readonly segment: Segment;
  /** Only the raw sibling was found, and `segment.file` stands for it. */
  readonly isRawOnly: boolean;
}

/** Reports an object that a restore leaves out. */
export type Ignore = (key: string, reason: string) => void;

/** Pairs a stream's objects into segments by their footers. Where two hold the same offsets, the better is first. */
export async function findSegments(
  context: Pick<RepairContext, "files" | "store">,
  task: SqlTask,
  stream: StreamSpec,
  objects: readonly StoredObject[],
  ignore: Ignore,
  onRead: () => void,
): Promise<FoundSegment[]> {
  const pairs = new Map<string, { footer: SegmentFooter; file?: StoredFile; raw?: StoredFile }>();
  for (const object of objects) {
    const read = await readObject(context, task, object).finally(onRead);
    if (read?.footer.stream !== stream.name) {
      ignore(object.key, `It has no readable footer of a segment of "${stream.name}".`);
      continue;
    }
    const { footer, file } = read;
    const role = object.key.startsWith(`streams/${stream.name}/raw/`) ? "raw" : "file";
    pairs.set(footer.batch.id, { ...pairs.get(footer.batch.id), footer, [role]: file });
  }
  const found = [...pairs.values()].flatMap(({ footer, file, raw }): FoundSegment[] => {
    const { batch, lossless, columns, timeColumn } = footer;
    const records = file ?? (lossless ? raw : undefined);
    if (!records) return [];
    const segment = { ...batch, file: records, raw, lossless, schema: schemaId(columns), timeColumn };
    return [{ footer, segment: raw ? segment : withoutRaw(segment), isRawOnly: !file }];
  });
  return found.sort((a, b) => compareMerits(meritsOf(b, stream), meritsOf(a, stream)));
}

/** What makes one segment better than another, most important first. Higher is better. */
function meritsOf({ segment, footer, isRawOnly }: FoundSegment, stream: StreamSpec): number[] {
  const hasAllItsFiles = !isRawOnly && segment.lossless === footer.lossless;
  return [
    Number(hasAllItsFiles),
    // A compacted segment comes before those that it replaced, which the sweeper may have begun to delete.
    countOffsets(segment.offsets),
    Number(segment.decoder === decoderOf(stream)),
    segment.accepted,
  ];
}

/** The first merit that differs decides. */
function compareMerits(a: readonly number[], b: readonly number[]): number {
  return a.map((merit, at) => merit - (b[at] ?? 0)).find(Boolean) ?? 0;
}

async function readObject(
  context: Pick<RepairContext, "files" | "store">,
  task: SqlTask,
  { key, bytes }: StoredObject,
): Promise<{ footer: SegmentFooter; file: StoredFile } | undefined> {
  const { store, files } = context;
  const path = files.newPath();
  try {
    const footer = (await store.get(key, path)) ? await footerOf<SegmentFooter>(task, path) : undefined;
    if (footer) checkFormat(footer.format, `The segment ${store.locate(key)}`, segmentFormat);
    return footer?.batch && { footer, file: { key, bytes, hash: await hashFile(path), stamp: 0 } };
  } finally {
    rmSync(path, { force: true });
  }
}

/** What a Parquet file of ours says of itself, unless it is damaged or is not one. */
export async function footerOf<Footer>(task: SqlTask, path: string): Promise<Footer | undefined> {
  try {
    const [[text] = []] = await task.sql.rows(
      `SELECT decode(value) FROM parquet_kv_metadata(${quote(path)}) WHERE key = 'continuum'::BLOB`,
    );
    return typeof text === "string" ? (JSON.parse(text) as Footer) : undefined;
  } catch (error) {
    task.signal?.throwIfAborted();
    // A full disk or a lack of memory must not pass for a damaged segment.
    if (error instanceof ContinuumError && error.kind === "unavailable") throw error;
    return undefined;
  }
}
