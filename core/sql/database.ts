import { DuckDBInstance } from "@duckdb/node-api";
import { Gate } from "../gate.ts";
import { limits } from "../limits.ts";
import { Session } from "./session.ts";

export interface DatabaseOptions {
  readonly memoryBytes: number;
  readonly threads: number | undefined;
  readonly spillDirectory: string;
}

/** The process's DuckDB. It holds nothing that can't be rebuilt. */
export class Database {
  readonly #instance: DuckDBInstance;
  readonly #queries = new Gate(limits.queriesAtOnceMax);

  private constructor(instance: DuckDBInstance) {
    this.#instance = instance;
  }

  static async open({ memoryBytes, threads, spillDirectory }: DatabaseOptions): Promise<Database> {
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
    connection.closeSync();
    return new Database(instance);
  }

  async connect(signal?: AbortSignal): Promise<Session> {
    return new Session(await this.#instance.connect(), this.#queries, signal);
  }

  close(): void {
    this.#instance.closeSync();
  }
}
