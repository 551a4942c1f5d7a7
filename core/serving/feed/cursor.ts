import { deflateRawSync, inflateRawSync } from "node:zlib";
import { z } from "zod";
import { invalid } from "../../base/errors.ts";
import type { PartitionKey } from "../../catalog/offsets.ts";

/** The next offset of each partition, by stream. A partition that isn't listed is read from its start. */
export type FeedOffsets = ReadonlyMap<string, Readonly<Record<PartitionKey, number>>>;

const version = "1";
const inflatedBytesMax = 16 * 2 ** 20;
const shape = z.array(z.tuple([z.string(), z.record(z.string().regex(/^\d+\/\d+$/), z.int().min(0))]));

/**
 * A cursor is `VERSION.PROJECT.MARK.OFFSETS`. Only offsets can say exactly where a reader is, since the catalog forgets
 * when old spans were read. The mark names the end of the feed, and is empty unless the reader had reached it. It lets
 * us tell that a reader is still caught up without unpacking the offsets.
 */
export function cursorOf(project: string, mark: string, offsets: FeedOffsets): string {
  return [version, project, mark, deflateRawSync(JSON.stringify([...offsets])).toString("base64url")].join(".");
}

export function hasMark(cursor: string, project: string, mark: string): boolean {
  return cursor.startsWith(`${version}.${project}.${mark}.`);
}

export function offsetsIn(cursor: string, project: string): FeedOffsets {
  const [cursorVersion, cursorProject, , packed = ""] = cursor.split(".");
  const offsets = unpack(packed);
  if (!offsets || cursorVersion !== version)
    throw invalid(`"${cursor.slice(0, 40)}" is not a cursor.`, 'Give "after" the whole "cursor" of an earlier page.');
  if (offsets.length > 0 && cursorProject !== project)
    throw invalid("The cursor is of another project's catalog.", "Begin again from the start, or from a time.");
  return new Map(offsets);
}

/** Gives undefined for text that `cursorOf` didn't make. */
function unpack(packed: string): z.infer<typeof shape> | undefined {
  try {
    const text = inflateRawSync(Buffer.from(packed, "base64url"), { maxOutputLength: inflatedBytesMax });
    return shape.parse(JSON.parse(text.toString()));
  } catch {
    return undefined;
  }
}
