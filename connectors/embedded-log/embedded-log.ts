import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Clock } from "../../core/base/clock.ts";
import { ContinuumError, invalid } from "../../core/base/errors.ts";
import type { Connector } from "../../core/ports/connector.ts";
import type { Log, Message, ReadRequest, ReadResult, RecordWriter, TopicState } from "../../core/ports/log.ts";
import { diskError } from "../folder/disk-error.ts";
import { Bell } from "../sqlite/bell.ts";
import { SqliteFile } from "../sqlite/sqlite-file.ts";
import { appendMessages } from "./append-messages.ts";
import { eraseRecords } from "./erase-records.ts";
import { deleteBatches, ensureTopic, findTopic, layout, sweepAppends } from "./log-tables.ts";
import { readRecords } from "./read-records.ts";
import { Waiters } from "./waiters.ts";

export interface EmbeddedLogOptions {
  /** The log's folder. By default, `log` in the project's data folder. */
  readonly path?: string;
  /** How many partitions a new topic gets. By default, 4. A topic keeps the number it was created with. */
  readonly partitions?: number;
}

const partitionsMax = 1024;

/** A durable, partitioned log that needs no server, and that processes on one machine can share. */
export function embeddedLog(options: EmbeddedLogOptions = {}): Connector<"log", Log> {
  return {
    kind: "log",
    async connect({ root, directory, clock }) {
      const { partitions = 4 } = options;
      if (!Number.isInteger(partitions) || partitions < 1 || partitions > partitionsMax) {
        throw invalid(
          `The embedded log can't have ${partitions} partitions.`,
          `Give a whole number from 1 to ${partitionsMax}.`,
        );
      }
      const log = new EmbeddedLog(resolve(root, options.path ?? join(directory, "log")), partitions, clock);
      await log.file();
      return log;
    },
  };
}

class EmbeddedLog implements Log {
  readonly label: string;
  readonly isPrivate = true;
  readonly #path: string;
  readonly #partitions: number;
  readonly #clock: Clock;
  readonly #bell: Bell;
  readonly #waiters: Waiters;
  #open: { readonly file: SqliteFile; readonly inode: bigint | undefined } | undefined;
  #opening: Promise<SqliteFile> | undefined;
  #closed = false;

  constructor(folder: string, partitions: number, clock: Clock) {
    this.label = `the embedded log at ${folder}`;
    this.#path = join(folder, "log.sqlite");
    this.#partitions = partitions;
    this.#clock = clock;
    this.#bell = new Bell(join(folder, "bell"));
    this.#waiters = new Waiters(this.#bell.path, () => this.file());
  }

  /** The file that is at the path now. A deleted one stays readable, but no other process would see it. */
  async file(): Promise<SqliteFile> {
    const open = this.#open;
    if (open !== undefined && (this.#closed || open.inode === this.#inode())) return open.file;
    this.#opening ??= this.#reopen().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async describe(topic: string): Promise<TopicState | undefined> {
    const file = await this.file();
    const found = await file.read(() => findTopic(file, topic));
    return found && { id: found.id, partitions: found.partitions };
  }

  async read(request: ReadRequest, into: RecordWriter): Promise<ReadResult> {
    return readRecords(await this.file(), request, into);
  }

  async append(
    topic: string,
    batches: AsyncIterable<readonly Message[]> | Iterable<readonly Message[]>,
  ): Promise<void> {
    const file = await this.file();
    await appendMessages(file, topic, await ensureTopic(file, topic, this.#partitions), batches, this.#clock);
    if (!this.#closed) this.#bell.ring();
    this.#waiters.lookAt(topic);
    if (file === (await this.file())) return;
    const problem = `An append was lost, because ${this.label} was deleted meanwhile.`;
    throw new ContinuumError("conflict", { problem, remedy: "Append the records again." });
  }

  async wait(topic: string, ends: ReadonlyMap<number, number>, timeoutMs: number, signal: AbortSignal): Promise<void> {
    if (!signal.aborted && !this.#closed) await this.#waiters.wait(topic, ends, timeoutMs, signal);
  }

  async retentionMs(): Promise<number> {
    return Infinity;
  }

  async trim(topic: string, partition: number, before: number): Promise<void> {
    const file = await this.file();
    const found = await file.read(() => findTopic(file, topic));
    const state = found?.partitions[partition];
    if (found === undefined || state === undefined) return;
    const start = Math.max(state.start, Math.min(before, state.end));
    // The start moves first, so a reader is told that records are gone before any of them is.
    const move = "UPDATE partitions SET start = max(start, ?) WHERE topic = ? AND part = ?";
    await file.write(() => file.sql(move).run(start, found.topic, partition));
    await deleteBatches(file, "append IS NULL AND topic = ? AND part = ? AND next <= ?", found.topic, partition, start);
    await sweepAppends(file);
    await file.shrink();
  }

  async erase(topic: string, topicId: string, partition: number, offsets: readonly number[]): Promise<void> {
    await eraseRecords(await this.file(), { topic, topicId, partition }, offsets);
  }

  async scrub(records: "erased" | "all"): Promise<void> {
    const file = await this.file();
    if (records === "erased") return file.emptyWal();
    await sweepAppends(file);
    await file.scrub();
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#opening?.catch(() => {});
    this.#bell.close();
    this.#waiters.reset();
    this.#open?.file.close();
  }

  async #reopen(): Promise<SqliteFile> {
    const file = await SqliteFile.open(this.#path, this.label, layout);
    this.#bell.close();
    this.#waiters.reset();
    this.#open?.file.close();
    this.#open = { file, inode: this.#inode() };
    return file;
  }

  #inode(): bigint | undefined {
    try {
      return statSync(this.#path, { bigint: true, throwIfNoEntry: false })?.ino;
    } catch (error) {
      throw diskError(this.label, error);
    }
  }
}
