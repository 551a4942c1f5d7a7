import { conflict } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Segment, SegmentPage } from "../entries.ts";
import { type Index, isPage } from "../index/pages.ts";
import { listFile, retireFile } from "../objects.ts";
import { noteSchema } from "../schemas.ts";
import type { Draft } from "../snapshot.ts";
import { archivedIn } from "./read.ts";
import { recordExpired } from "./transitions.ts";

export function segmentIndex(stream: string): Index<Segment, SegmentPage> {
  return {
    folder: `streams/${stream}/index`,
    roots: (snapshot) => archivedIn(snapshot, stream),
    get: (snapshot, id) => snapshot.get("segment", id, stream) ?? snapshot.get("segmentPage", id, stream),
    inherit: (_, entry) => entry,
    add(draft, entry) {
      if (isPage(entry)) draft.put("segmentPage", entry.id, entry, stream);
      else draft.put("segment", entry.id, entry, stream);
    },
    remove(draft, entry) {
      if (isPage(entry)) draft.delete("segmentPage", entry.id, stream);
      else draft.delete("segment", entry.id, stream);
    },
  };
}

export function listSegment(draft: Draft, stream: StreamSpec, segment: Segment): void {
  listFile(draft, segment.file);
  listFile(draft, segment.raw);
  noteSchema(draft, stream.columns);
  draft.put("segment", segment.id, segment, stream.name);
}

export function retireSegment(draft: Draft, stream: string, segment: Segment): void {
  retireFile(draft, segment.file);
  retireFile(draft, segment.raw);
  draft.delete("segment", segment.id, stream);
}

export function replaceSegments(
  draft: Draft,
  stream: StreamSpec,
  old: readonly Segment[],
  replacements: readonly Segment[],
): void {
  for (const segment of old) {
    if (!draft.get("segment", segment.id, stream.name))
      throw conflict(`Another process has replaced a segment of "${stream.name}".`);
    retireSegment(draft, stream.name, segment);
  }
  for (const replacement of replacements) listSegment(draft, stream, replacement);
}

/** Rejects live in the raw sibling, and go with it. */
export function withoutRaw(segment: Segment): Segment {
  return { ...segment, raw: undefined, lossless: false, rejected: 0 };
}

/** Lists a segment that a restore found in the store. Its files are there already, and were never this catalog's uploads. */
export function adoptSegment(draft: Draft, stream: string, segment: Segment, columns: Schema): void {
  noteSchema(draft, columns);
  draft.put("segment", segment.id, segment, stream);
}

/** Gives up a segment's raw sibling, which is damaged, and with it the segment's rejects. */
export function dropRawSibling(draft: Draft, stream: string, segment: Segment): void {
  retireFile(draft, segment.raw);
  draft.put("segment", segment.id, withoutRaw(segment), stream);
  recordExpired(draft, stream, [{ accepted: 0, rejected: segment.rejected, tombstones: 0, times: [] }]);
}
