import { conflict } from "../../base/errors.ts";
import type { DataType, Origin } from "../../base/schema/data-type.ts";
import { hull, type Ranges } from "../../base/time/ranges.ts";
import type { StoredFile } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import { byPartition, isEmpty, type Offsets, subtractOffsets, unionOffsets } from "../offsets.ts";
import type { Draft, Snapshot } from "../snapshot.ts";

/** A part of a message that values were erased by. It says where that is, so it outlives any change of columns. */
export interface ErasedField {
  readonly name: string;
  readonly type: DataType & { readonly origin: Origin };
}

/** One way to match messages. All erasures by the same fields share it, so they cost a message one hash in all. */
export interface ErasureRule {
  readonly fields: readonly ErasedField[];
  /** The key of its values' hashes. */
  readonly secret: string;
  /** The messages' keys were seen to be its one field, so even a short key names a value. */
  readonly isKeyed: boolean;
}

/** All that has been erased from a stream. The hashes are in a file, so the entry is small however many there are. */
export interface ErasedValues {
  /** The commit that last changed the rules or the file. */
  readonly stamp: number;
  readonly rules: readonly ErasureRule[];
  readonly file: StoredFile;
  readonly hashes: number;
  /** How many erasures have been asked to change sealed rows, and at which times, for a restore that must do so again. */
  readonly sealed?: { readonly count: number; readonly times: Ranges } | undefined;
  /** Messages that had an erased value when they were first read or ingested. */
  readonly dropped: number;
  /** A restore has lost the counts of some erasures, so nothing says how many messages they removed. */
  readonly isCountLost?: boolean | undefined;
  /** Covers the dropped messages that have yet to be purged from the log, if it is ours. */
  readonly inLog: Offsets;
}

export function erasedValuesOf(snapshot: Snapshot, stream: string): ErasedValues | undefined {
  return snapshot.get("erasedValues", stream);
}

/** For a commit that lists messages from which only the values erased by `filteredAt` were left out. */
export function checkNothingErasedSince(snapshot: Snapshot, stream: string, filteredAt: number): void {
  if ((erasedValuesOf(snapshot, stream)?.stamp ?? 0) > filteredAt)
    throw conflict(`Records of "${stream}" were erased while others were being read.`);
}

/** What a file of hashes adds to the entry. */
export type WrittenValues = Pick<ErasedValues, "rules" | "file" | "hashes" | "sealed">;

/** Lists an uploaded file of hashes, which has those of the file before it too. */
export function rememberValues(draft: Draft, stream: string, values: WrittenValues): void {
  const earlier = erasedValuesOf(draft, stream);
  retireFile(draft, earlier?.file);
  listFile(draft, values.file);
  put(draft, stream, { dropped: 0, inLog: {}, ...earlier, ...values, stamp: draft.stamp });
}

export function recordCountLost(draft: Draft, stream: string): void {
  const values = erasedValuesOf(draft, stream);
  if (values) put(draft, stream, { ...values, isCountLost: true });
}

/** Some messages had an erased value. `inLog` covers them, if they were read from the log. */
export function recordDropped(draft: Draft, stream: string, count: number, inLog: Offsets = {}): void {
  const values = erasedValuesOf(draft, stream);
  if (!values || count === 0) return;
  const spans = byPartition(unionOffsets([values.inLog, inLog])).map(([lane, ranges]) => [lane, hull(ranges)]);
  put(draft, stream, { ...values, dropped: values.dropped + count, inLog: Object.fromEntries(spans) });
}

/** The log has no message with an erased value at some offsets, or is not ours to change. */
export function recordPurged(draft: Draft, stream: string, offsets: Offsets): void {
  const values = erasedValuesOf(draft, stream);
  if (values && !isEmpty(values.inLog))
    put(draft, stream, { ...values, inLog: subtractOffsets(values.inLog, offsets) });
}

function put(draft: Draft, stream: string, values: ErasedValues): void {
  draft.put("erasedValues", stream, values);
}
