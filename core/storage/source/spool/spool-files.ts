import { limits } from "../../../base/limits.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { ValuePlan } from "../../../ports/bulk-format.ts";
import type { BulkFormat } from "../../../ports/format.ts";
import type { Threads } from "../../../ports/threads.ts";
import { parquet } from "../../../sql/text.ts";
import { footerOf } from "../../parquet/footer.ts";
import { createSharedFile, type SharedFile, writeFooter } from "../../parquet/shared-file.ts";
import { BulkDecoder } from "../bulk-decode/bulk-decoder.ts";
import { decodedColumns, decodedRows, groupRowsMaxOf } from "../bulk-decode/decoded-file.ts";
import { planGroup } from "../bulk-decode/plan-group.ts";
import type { Messages } from "../decode/decode.ts";
import { decodeContextOf } from "../decode/unpack.ts";
import { shapeOf } from "../live-decode/message-reader.ts";
import { explainingFailure } from "./explaining-failure.ts";
import type { MessageGroup } from "./message-group.ts";
import { rawColumns } from "./raw-chunks.ts";
import { RawSibling } from "./raw-sibling.ts";
import { ReadySegment } from "./ready-segment.ts";
import { type GroupWork, type WrittenGroup, writeGroup } from "./write-group.ts";

/** Threads that do `writeGroup`. */
export type SpoolThreads = Threads<GroupWork, WrittenGroup>;

/** A spool's two scratch files: its messages as they came, and the same messages as the stream's columns. */
export class SpoolFiles {
  readonly groupRowsMax: number;
  readonly #stream: StreamSpec;
  readonly #threads: SpoolThreads | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #rawFile: SharedFile;
  readonly #decoding: GroupWork["decoding"];
  /** In the order in which they were added. One that is still being written leaves a gap. */
  readonly #written: WrittenGroup[] = [];
  readonly #underWay = new Set<Promise<void>>();
  #groups = 0;
  #decoder: BulkDecoder | undefined;
  #lastPlans: Promise<ValuePlan[]> = Promise.resolve([]);
  #failure: unknown;
  /** Such as a registry that is down. It has its own remedy. */
  #planningFailure: unknown;

  constructor(stream: StreamSpec, newPath: () => string, threads: SpoolThreads | undefined, signal?: AbortSignal) {
    this.groupRowsMax = groupRowsMaxOf(stream.columns);
    this.#stream = stream;
    this.#threads = threads;
    this.#signal = signal;
    this.#rawFile = createFile(newPath());
    const needsSql = stream.format && !stream.format.bulk;
    this.#decoding = needsSql ? undefined : { shape: shapeOf(stream), file: createFile(newPath()) };
  }

  /** A failure waits for `finish`, so that a log never takes it for one of its own. */
  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  /** Writes a group, on another thread if it is large, and calls `onWritten` once it no longer needs the group's memory. */
  add(group: MessageGroup, onWritten: () => void): void {
    const index = this.#groups++;
    const writing = this.#write(group)
      .then(
        (written) => {
          this.#written[index] = written;
          onWritten();
        },
        (error: unknown) => {
          this.#failure ??= error;
        },
      )
      .finally(() => this.#underWay.delete(writing));
    this.#underWay.add(writing);
  }

  /** Resolves when few enough groups are waiting for a thread that a reader may fetch more. */
  async ready(): Promise<void> {
    while (this.#underWay.size > (this.#threads?.count ?? 0)) await Promise.race(this.#underWay);
  }

  /** Resolves when nothing is writing to the files. */
  async settled(): Promise<void> {
    await Promise.all(this.#underWay);
  }

  /** Ends the files, and hands them to DuckDB. */
  async finish(): Promise<Messages> {
    await this.settled();
    if (this.#planningFailure !== undefined) throw this.#planningFailure;
    const rawGroups = this.#written.map(({ rows, raw }) => ({ rows, chunks: raw }));
    const decodedGroups = this.#written.map(({ rows, decoded }) => ({ rows, chunks: decoded }));
    const { columns } = this.#stream;
    const decodedFile = this.#decoding?.file;
    explainingFailure(this.#rawFile.path, () => {
      if (this.hasFailed) throw this.#failure;
      writeFooter(this.#rawFile, footerOf(rawColumns, rawGroups));
      if (decodedFile) writeFooter(decodedFile, footerOf(decodedColumns(columns), decodedGroups));
    });
    const doubtful = this.#written.reduce((sum, group) => sum + group.doubtful, 0);
    const times = this.#written.flatMap((group) => group.times ?? []);
    const isAllUnplanned = this.#stream.format && this.#written.every((group) => group.doubtful === group.rows);
    return {
      relation: `(SELECT * EXCLUDE (reject) FROM ${parquet([this.#rawFile.path])})`,
      decoded: decodedFile && !isAllUnplanned ? decodedRows(columns, decodedFile.path, doubtful) : undefined,
      times: times.length === this.#written.length ? times : undefined,
      segment: decodedFile && doubtful === 0 ? ReadySegment.of(decodedFile.path, columns, decodedGroups) : undefined,
      sibling: new RawSibling(this.#rawFile, rawGroups),
    };
  }

  async #write(group: MessageGroup): Promise<WrittenGroup> {
    const bulk = this.#stream.format?.bulk;
    const plans = bulk && (await this.#plan(bulk, group));
    const work: GroupWork = { group, rawFile: this.#rawFile, decoding: this.#decoding, plans };
    const { keys, values, headers } = group;
    const isLarge = keys.bytes.length + values.bytes.length + headers.bytes.length >= limits.threadedGroupBytesMin;
    const written = isLarge ? await this.#threads?.run(work) : undefined;
    if (written) return written;
    return writeGroup(work, (shape) => (this.#decoder ??= new BulkDecoder(shape)), bulk?.compile);
  }

  /** Groups are planned in turn, so that a schema is fetched once, and none is asked for after a failure. */
  #plan(bulk: BulkFormat, group: MessageGroup): Promise<ValuePlan[]> {
    this.#lastPlans = this.#lastPlans.then(() => planGroup(bulk, group, decodeContextOf(this.#stream, this.#signal)));
    return this.#lastPlans.catch((error: unknown) => {
      this.#planningFailure ??= error;
      throw error;
    });
  }
}

function createFile(path: string): SharedFile {
  return explainingFailure(path, () => createSharedFile(path));
}
