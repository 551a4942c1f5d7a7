import { deflateRawSync, inflateRawSync } from "node:zlib";
import { z } from "zod";
import { invalid } from "../../base/errors.ts";
import type { PartitionKey } from "../../catalog/offsets.ts";

/** The next offset of each partition, by stream. A partition that isn't listed is read from its start. */
export type Places = ReadonlyMap<string, Readonly<Record<PartitionKey, number>>>;

const version = "1";
const inflatedBytesMax = 16 * 2 ** 20;
const shape = z.array(z.tuple([z.string(), z.record(z.string().regex(/^\d+\/\d+$/), z.int().min(0))]));

/**
 * A cursor is `VERSION.PROJECT.MARK.PLACES`. Only offsets can say exactly where a reader is, since the catalog forgets
 * when old spans were read. The mark lets a reader that has caught up be told so without unpacking them.
 */
export function cursorOf(project: string, mark: string, places: Places): string {
  return [version, project, mark, deflateRawSync(JSON.stringify([...places])).toString("base64url")].join(".");
}

export function hasMark(cursor: string, project: string, mark: string): boolean {
  return cursor.startsWith(`${version}.${project}.${mark}.`);
}

export function placesIn(cursor: string, project: string): Places {
  const [found, owner, , packed = ""] = cursor.split(".");
  let places: z.infer<typeof shape> | undefined;
  try {
    const text = inflateRawSync(Buffer.from(packed, "base64url"), { maxOutputLength: inflatedBytesMax });
    places = shape.parse(JSON.parse(text.toString()));
  } catch {}
  if (!places || found !== version)
    throw invalid(`"${cursor.slice(0, 40)}" is not a cursor.`, 'Give "after" the whole "cursor" of an earlier page.');
  if (places.length > 0 && owner !== project)
    throw invalid("The cursor is of another project's catalog.", "Begin again from the start, or from a time.");
  return new Map(places);
}
