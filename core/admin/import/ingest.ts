import { createHash } from "node:crypto";
import { type ContinuumError, invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Progress } from "../../base/progress.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { streamIn, updateStream } from "../../catalog/streams/read.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { IngestedFile, IngestReport } from "../../serving/reports/reports.ts";
import { hashFile } from "../../storage/cache/file-cache.ts";
import type { Routing } from "../../storage/source/append.ts";
import type { Task } from "../../storage/task.ts";
import type { Destination } from "./destination.ts";
import { encodingNamed } from "./encoding.ts";
import { readMessages } from "./file-messages.ts";
import { namesFor, timeColumnOf } from "./match-columns.ts";
import { type InputFile, readFile, type TextOptions } from "./read-file.ts";
import { withFileName } from "./reading-errors.ts";
import { toArchive } from "./to-archive.ts";
import { toLog } from "./to-log.ts";

export interface IngestOrder extends Routing, TextOptions {
  readonly archive?: boolean | undefined;
  readonly again?: boolean | undefined;
  readonly decimal?: "point" | "comma" | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** Takes in every file or none. */
export async function ingest(
  task: Task,
  stream: StreamSpec,
  files: readonly InputFile[],
  order: IngestOrder,
): Promise<IngestReport> {
  checkOrder(stream, order);
  if (order.encoding !== undefined) await encodingNamed(order.encoding);
  const destination = order.archive ? await toArchive(task, stream) : toLog(task, stream, order.partition);
  try {
    const reports = await ingestInto(task, stream, files, order, destination);
    const sum = (count: "accepted" | "rejected"): number => reports.reduce((all, file) => all + file[count], 0);
    const into = order.archive ? "archive" : "log";
    return { stream: stream.name, into, accepted: sum("accepted"), rejected: sum("rejected"), files: reports };
  } finally {
    // A source that stays behind with no offsets does no harm.
    await destination.release?.().catch(() => {});
  }
}

function checkOrder(stream: StreamSpec, { archive, key, partition, decimal, quotes }: IngestOrder): void {
  if (stream.format) {
    throw invalid(
      `Stream "${stream.name}" has its own format, which Continuum reads and can't write.`,
      "Write to its topic with your own producer.",
    );
  }
  if (archive && (key !== undefined || partition !== undefined))
    throw invalid("The archive has no partitions to choose from.", "Leave out --key and --partition, or --archive.");
  if (decimal !== undefined && decimal !== "point" && decimal !== "comma")
    throw invalid(`"${decimal}" is not a decimal mark.`, 'Give "point" or "comma".');
  if (quotes !== undefined && quotes !== "cells" && quotes !== "text")
    throw invalid(`"${quotes}" is not a way to read quotes.`, 'Give "cells" or "text".');
  if (key !== undefined) columnOf(stream.columns, key);
}

async function ingestInto(
  task: Task,
  stream: StreamSpec,
  files: readonly InputFile[],
  order: IngestOrder,
  destination: Destination,
): Promise<IngestedFile[]> {
  const expected = Object.entries(stream.columns).flatMap(([name, type]) => namesFor(stream.columns, name, type));
  const before = await task.runtime.catalog.snapshot();
  const seen = new Map<string, string>();
  const reports: IngestedFile[] = [];
  const refuseKnown = (snapshot: Snapshot, marks: Iterable<readonly [string, string]>): void => {
    const known = new Set(order.again ? [] : streamIn(snapshot, stream.name).ingested);
    for (const [mark, name] of marks)
      if (known.has(mark)) throw repeated(name, `a file that "${stream.name}" already has`);
  };
  let firstOffset = 0;
  for (const [at, file] of files.entries()) {
    const report = await task.scoped(async () => {
      const local = await withFileName(file.name, () => file.fetch(task.newPath(".data")));
      const mark = await withFileName(file.name, () => markOf(file, local));
      refuseKnown(before, [[mark, file.name]]);
      if (seen.has(mark) && !order.again) throw repeated(file.name, `${seen.get(mark)}, given before it`);
      return withFileName(file.name, async () => {
        const records = await readFile(task, file, local, expected, order);
        const time = timeColumnOf(stream);
        if (time) await records.refuseStrayQuotes?.(time);
        if (records.count > 0) seen.set(mark, file.name);
        return readMessages(task, stream, records, {
          source: destination.source,
          firstOffset,
          key: order.key,
          decimal: order.decimal && (order.decimal === "comma" ? "," : "."),
          async take(chunk) {
            await destination.take(chunk);
            const done = Math.round(100 * (at + (chunk.to - firstOffset) / records.count));
            order.onProgress?.({ task: `Reading ${stream.name}`, done, total: 100 * files.length });
          },
        });
      });
    });
    reports.push({ file: file.name, ...report });
    firstOffset += report.accepted + report.rejected;
  }
  await destination.commit(
    (snapshot) => refuseKnown(snapshot, seen),
    (draft) =>
      updateStream(draft, stream.name, ({ ingested = [] }) => ({
        ingested: [...ingested.filter((mark) => !seen.has(mark)), ...seen.keys()].slice(-limits.ingestedFilesMax),
      })),
  );
  return reports;
}

/** The same bytes in another `a=b` folder are other records. */
async function markOf(file: InputFile, local: string): Promise<string> {
  const contents = JSON.stringify([await hashFile(local), file.folders]);
  return createHash("sha256").update(contents).digest("base64url").slice(0, 16);
}

function repeated(name: string, twin: string): ContinuumError {
  return invalid(
    `${name} is the same as ${twin}, so nothing was ingested.`,
    "Leave it out, or add --again to count its records twice.",
  );
}
