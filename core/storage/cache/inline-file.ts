import { createHash } from "node:crypto";
import { ContinuumError } from "../../base/errors.ts";
import type { InlineFile } from "../../catalog/entries.ts";

export const inlineDamage = "A result file inside the catalog doesn't match its hash.";

export function inlineFileOf(bytes: Buffer): InlineFile {
  return { base64: bytes.toString("base64"), hash: hashOf(bytes), bytes: bytes.length };
}

/** It throws if they are not the bytes that were written. */
export function bytesOfInlineFile({ base64, hash }: InlineFile): Buffer {
  const bytes = Buffer.from(base64, "base64");
  if (hashOf(bytes) === hash) return bytes;
  const remedy = 'Run "continuum verify --repair" to make it again from what is left.';
  throw new ContinuumError("damaged", { problem: inlineDamage, remedy });
}

function hashOf(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}
