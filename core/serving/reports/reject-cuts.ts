import { createHash } from "node:crypto";
import { limits } from "../../base/limits.ts";
import { toJson } from "../../base/schema/values.ts";
import type { JobReject, Position, StreamReject } from "./reports.ts";

/** Says that a reject in a reply has only the start of some fields. A `record` is then the start of its JSON, as text. */
export interface Cut {
  /** The whole size of each of those fields. */
  readonly bytes: Readonly<Record<string, number>>;
  /** Names the reject to the route that gives one whole. */
  readonly whole: string;
}

export type Reject = (StreamReject | JobReject) & { readonly cut?: Cut };

/** Room that a reject's share of a reply leaves for its commas, and for the reply's own fields. */
const frameBytes = 64;

/** A reject's name is what a client sends to get the whole of one that was cut. */
export function streamRejectName({ source, partition, offset }: Position): string {
  return `${source}_${partition}_${offset}`;
}

/** An id can be as long as a group's key, so the name has a digest of it. `digestSql` gives the same. */
export function jobRejectName(ms: number, digest: string): string {
  return `${ms}_${digest}`;
}

export const digestSql = "sha256(step || ' ' || _id)";

export function nameOf(reject: Reject): string {
  if (reject.cut) return reject.cut.whole;
  if ("offset" in reject) return streamRejectName(reject);
  const digest = createHash("sha256").update(`${reject.step} ${reject.id}`).digest("hex");
  return jobRejectName(Date.parse(reject.time), digest);
}

/** The `cut` of a reject, given each field's size as it is loaded and as it is stored. Nothing, if all are whole. */
export function cutOf(
  whole: string,
  sizes: Readonly<Record<string, readonly [loaded: number, stored: number]>>,
): { cut?: Cut } {
  const shortened = Object.entries(sizes).filter(([, [loaded, stored]]) => loaded < stored);
  if (shortened.length === 0) return {};
  return { cut: { bytes: Object.fromEntries(shortened.map(([field, [, stored]]) => [field, stored])), whole } };
}

/** Rejects as one reply can hold them. If they don't all fit, those with more than an equal share of it are cut. */
export function fitRejects(rejects: readonly Reject[]): Reject[] {
  if (rejects.reduce((sum, reject) => sum + sizeOf(reject), 0) <= limits.pageBytesMax) return [...rejects];
  const share = limits.pageBytesMax / rejects.length;
  return rejects.map((reject) => fit(reject, share));
}

function sizeOf(reject: Reject): number {
  return Buffer.byteLength(toJson(reject)) + frameBytes;
}

/** JSON takes from one to six bytes for a character, so the length is halved until the reject fits. */
function fit(reject: Reject, bytesMax: number): Reject {
  let fitted = reject;
  let length = Math.floor(bytesMax / 2);
  while (length > 0 && sizeOf(fitted) > bytesMax) {
    fitted = shortened(reject, length);
    length = Math.floor(length / 2);
  }
  return fitted;
}

/** Cuts each long field to `length` bytes, and notes its whole size unless an earlier cut already has. */
function shortened(reject: Reject, length: number): Reject {
  const bytes: Record<string, number> = { ...reject.cut?.bytes };
  const start = (field: string, whole: Buffer): Buffer => {
    if (whole.length > length) bytes[field] ??= whole.length;
    return whole.subarray(0, length);
  };
  const startOfText = (field: string, text: string): string => start(field, Buffer.from(text)).toString();
  const reason = startOfText("reason", reject.reason);
  const cut = { bytes, whole: nameOf(reject) };
  if ("offset" in reject) {
    const value = start("value", Buffer.from(reject.valueBase64, "base64"));
    return { ...reject, reason, value: value.toString(), valueBase64: value.toString("base64"), cut };
  }
  const text = startOfText("record", "record" in bytes ? String(reject.record) : toJson(reject.record));
  return { ...reject, id: startOfText("id", reject.id), reason, record: "record" in bytes ? text : reject.record, cut };
}
