// A thread that decodes and compresses what is read from a log in bulk.
import { serveWork } from "../../connectors/node-host/thread-pool.ts";
import { compilePlan } from "../../connectors/schema-registry/bulk/compile-plan.ts";
import { BulkDecoder } from "../../core/storage/source/bulk-decode/bulk-decoder.ts";
import type { StreamShape } from "../../core/storage/source/live-decode/message-reader.ts";
import { type GroupWork, writeGroup } from "../../core/storage/source/spool/write-group.ts";

/** A decoder has learned its stream's layouts, but it also holds a group's worth of buffers. */
const decodersMax = 4;
/** The one that was used last comes last. */
const decoders = new Map<string, BulkDecoder>();

function decoderOf(shape: StreamShape): BulkDecoder {
  const key = JSON.stringify(shape);
  const decoder = decoders.get(key) ?? new BulkDecoder(shape);
  decoders.delete(key);
  decoders.set(key, decoder);
  for (const old of [...decoders.keys()].slice(0, -decodersMax)) decoders.delete(old);
  return decoder;
}

serveWork((work: GroupWork) => writeGroup(work, decoderOf, compilePlan));
