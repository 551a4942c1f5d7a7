import { DuckDBInstance } from "@duckdb/node-api";
import { Semaphore } from "async-mutex";
import { limits } from "../base/limits.ts";
import { explain } from "./explain-error.ts";
import { Session, type SessionPolicy } from "./session.ts";

export interface DatabaseOptions {
  readonly memoryBytes: number;
  readonly threads: number | undefined;
  readonly spillDirectory: string;
  /** By default, most of the free disk. */
  readonly spillBytesMax?: number;
}

/** One of the process's DuckDBs. It holds nothing that can't be rebuilt. */
export class Database {
  readonly #instance: DuckDBInstance;
  readonly #queries = new Semaphore(limits.queriesAtOnceMax);
  readonly #quickQueries = new Semaphore(1);
  readonly #policy: SessionPolicy = { run: (statement) => this.inTurn(statement), explain };

  private constructor(instance: DuckDBInstance) {
    this.#instance = instance;
  }

  static async open({ memoryBytes, threads, spillDirectory, spillBytesMax }: DatabaseOptions): Promise<Database> {
    const instance = await DuckDBInstance.create(":memory:", {
      memory_limit: `${memoryBytes}B`,
      temp_directory: spillDirectory,
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
      // In DuckDB 2.0 this pass drops the rows of two as-of joins that share an empty right side.
      disabled_optimizers: "common_subplan",
      ...(threads === undefined ? {} : { threads: String(threads) }),
    });
    const connection = await instance.connect();
    await connection.run("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'");
    if (threads === undefined) {
      const affordable = Math.max(1, Math.floor(memoryBytes / limits.threadBytes));
      await connection.run(`SET GLOBAL threads = least(current_setting('threads'), ${affordable})`);
    }
    if (spillBytesMax !== undefined) await connection.run(`SET GLOBAL max_temp_directory_size = '${spillBytesMax}B'`);
    connection.closeSync();
    return new Database(instance);
  }

  async connect(signal?: AbortSignal, policy = this.#policy): Promise<Session> {
    return new Session(await this.#instance.connect(), policy, signal);
  }

  /** For short work that new results wait for. It has one more slot, so that it needn't queue behind long statements. */
  connectQuick(signal?: AbortSignal): Promise<Session> {
    const slots = (): Semaphore => (this.#queries.isLocked() ? this.#quickQueries : this.#queries);
    return this.connect(signal, { run: (statement) => slots().runExclusive(statement), explain });
  }

  /** Runs a statement in one of the query slots. Those of the jobs' database serve the whole process. */
  inTurn<T>(statement: () => Promise<T>): Promise<T> {
    return this.#queries.runExclusive(statement);
  }

  close(): void {
    this.#instance.closeSync();
  }
}
