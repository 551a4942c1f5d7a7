import { createHash } from "node:crypto";
import { type ContinuumError, invalid } from "../../base/errors.ts";
import type { Progress } from "../../base/progress.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { checkNothingErasedSince, recordDropped } from "../../catalog/stream/erased-values.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { recordIngestedFiles } from "../../catalog/stream/transitions.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import type { IngestedFile, IngestReport } from "../../serving/reports/reports.ts";
import { hashFile } from "../../storage/cache/file-cache.ts";
import { encoderFor, type Routing } from "../../storage/source/append.ts";
import type { CatalogTask, ScanTask, StorageTask } from "../../storage/tasks/task.ts";
import type { Destination } from "./destination.ts";
import { encodingNamed } from "./encoding.ts";
import { readMessages } from "./file-messages.ts";
import { namesFor, timeColumnOf } from "./match-columns.ts";
import { markNamed } from "./number-formats.ts";
import { checkTextOptions, type InputFile, readFile, type TextOptions } from "./read-file.ts";
import { withFileName } from "./reading-errors.ts";
import { toArchive } from "./to-archive.ts";
import { encodedRows, jsonMessages, toLog } from "./to-log.ts";

export interface IngestOrder extends Routing, TextOptions {
  readonly archive?: boolean | undefined;
  readonly again?: boolean | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** Takes in every file or none. */
export async function ingest(
  task: StorageTask,
  stream: StreamSpec,
  files: readonly InputFile[],
  order: IngestOrder,
): Promise<IngestReport> {
  checkOrder(stream, order);
  checkTextOptions(order);
  if (order.encoding !== undefined) await encodingNamed(order.encoding);
  const destination = await destinationOf(task, stream, order);
  try {
    const reports = await ingestFiles({ task, stream, order, destination }, files);
    const sum = (count: "accepted" | "rejected"): number => reports.reduce((all, file) => all + file[count], 0);
    const into = order.archive ? "archive" : "log";
    const dropped = droppedFrom(reports);
    const counts = { accepted: sum("accepted"), rejected: sum("rejected"), ...(dropped > 0 && { dropped }) };
    return { stream: stream.name, into, ...counts, files: reports };
  } finally {
    // If this fails, the catalog keeps a source that has no records, which does no harm.
    await destination.release?.().catch(() => {});
  }
}

async function destinationOf(task: StorageTask, stream: StreamSpec, order: IngestOrder): Promise<Destination> {
  if (order.archive) return toArchive(task, stream);
  const encode = stream.format && (await encoderFor(stream, await task.logOf(stream), task.signal));
  return toLog(task, stream, encode ? encodedRows(task, stream, order, encode) : jsonMessages(order.partition));
}

function droppedFrom(files: readonly IngestedFile[]): number {
  return files.reduce((sum, { dropped = 0 }) => sum + dropped, 0);
}

function checkOrder(stream: StreamSpec, { archive, key, partition }: IngestOrder): void {
  if (archive && (key !== undefined || partition !== undefined))
    throw invalid("The archive has no partitions to choose from.", "Leave out --key and --partition, or --archive.");
  if (key !== undefined) columnOf(declaredColumns(stream), key);
}

/** What the files of one command share. */
interface Ingestion {
  readonly task: ScanTask & CatalogTask;
  readonly stream: StreamSpec;
  readonly order: IngestOrder;
  readonly destination: Destination;
}

/** The names of some files, by their fingerprints. */
type Fingerprints = ReadonlyMap<string, string>;

async function ingestFiles(ingestion: Ingestion, files: readonly InputFile[]): Promise<IngestedFile[]> {
  const { task, stream, order, destination } = ingestion;
  const before = await task.catalog.snapshot();
  const taken = new Map<string, string>();
  const reports: IngestedFile[] = [];
  let firstOffset = 0;
  for (const [at, file] of files.entries()) {
    const onProgress = (share: number): void =>
      order.onProgress?.({
        task: `Reading ${stream.name}`,
        done: Math.round(100 * (at + share)),
        total: 100 * files.length,
      });
    const report = await task.scoped(async () => {
      const local = await withFileName(file.name, () => file.fetch(task.newPath(".data")));
      const fingerprint = await withFileName(file.name, () => fingerprintOf(file, local));
      refuseIngested(ingestion, before, new Map([[fingerprint, file.name]]));
      const twin = taken.get(fingerprint);
      if (twin !== undefined && !order.again) throw repeated(file.name, `${twin}, given before it`);

      const read = await withFileName(file.name, () => ingestFile(ingestion, { file, local, firstOffset, onProgress }));
      // A file with no records may be given any number of times.
      if (read.accepted + read.rejected > 0) taken.set(fingerprint, file.name);
      return read;
    });
    reports.push({ file: file.name, ...report });
    firstOffset += report.accepted + report.rejected + (report.dropped ?? 0);
  }
  await destination.commit(
    // Another command may have ingested one of them in the meantime, or erased a value that they have.
    (snapshot) => {
      refuseIngested(ingestion, snapshot, taken);
      checkNothingErasedSince(snapshot, stream.name, before.stamp);
    },
    (draft) => {
      recordIngestedFiles(draft, stream.name, [...taken.keys()]);
      recordDropped(draft, stream.name, droppedFrom(reports));
    },
  );
  return reports;
}

interface FetchedFile {
  readonly file: InputFile;
  readonly local: string;
  /** The number of records in the files before it. */
  readonly firstOffset: number;
  /** Hears how much of the file has been read, from 0 to 1. */
  onProgress(share: number): void;
}

async function ingestFile(
  { task, stream, order, destination }: Ingestion,
  { file, local, firstOffset, onProgress }: FetchedFile,
): Promise<Omit<IngestedFile, "file">> {
  const columns = declaredColumns(stream);
  const expected = Object.entries(columns).flatMap(([name, type]) => namesFor(columns, name, type));
  const records = await readFile(task, file, local, expected, order);
  const time = timeColumnOf(stream);
  if (time) await records.refuseStrayQuotes?.(time);
  return readMessages(task, stream, records, {
    source: destination.source,
    firstOffset,
    key: order.key,
    decimal: markNamed(order.decimal),
    async take(chunk) {
      await destination.take(chunk);
      onProgress((chunk.to - firstOffset) / records.count);
    },
  });
}

function refuseIngested({ stream, order }: Ingestion, snapshot: Snapshot, files: Fingerprints): void {
  if (order.again) return;
  const known = new Set(streamIn(snapshot, stream.name).ingested);
  for (const [fingerprint, name] of files)
    if (known.has(fingerprint)) throw repeated(name, `a file that "${stream.name}" already has`);
}

/** The folders count too: the same bytes under `region=eu` and under `region=us` are different records. */
async function fingerprintOf(file: InputFile, local: string): Promise<string> {
  const contents = JSON.stringify([await hashFile(local), file.folders]);
  return createHash("sha256").update(contents).digest("base64url").slice(0, 16);
}

function repeated(name: string, twin: string): ContinuumError {
  return invalid(
    `${name} is the same as ${twin}, so nothing was ingested.`,
    "Leave it out, or add --again to count its records twice.",
  );
}
