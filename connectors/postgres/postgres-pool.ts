import type { Client, Pool, PoolClient, QueryResult } from "pg";
import { ContinuumError, type ErrorKind, invalid, messageOf } from "../../core/base/errors.ts";
import { retry } from "../../core/base/retry.ts";
import { codeOf } from "../folder/disk-error.ts";
import { HungError, Watchdog } from "./watchdog.ts";

const connectionsMax = 4;
const connectMsMax = 10_000;
/** This ends a hang that the watchdog can't prove, as when the server hides what its sessions are doing. */
const queryMsMax = 60_000;
/** A process frozen in a transaction loses its locks before the others give up waiting for them. */
const serverIdleMsMax = 20_000;
/** A transaction that was ended for being slow would be ended again, so for this long each gets the full time. */
const patientForMs = 60_000;
/** Once the server is found silent, calls fail at once for this long. Those in a queue would otherwise each wait. */
const failFastForMs = 1000;

const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL lock_timeout = '30s';
  SET LOCAL idle_in_transaction_session_timeout = ${serverIdleMsMax};
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;

export type Query = <Row extends object>(text: string, values?: readonly unknown[]) => Promise<Row[]>;

interface Started {
  readonly client: PoolClient;
  /** One for each statement. */
  readonly results: readonly QueryResult[];
}

/** Connections that replace themselves when they are dropped or hang, and whose errors hold no password. */
export class PostgresPool {
  readonly label: string;
  /** Makes a client outside the pool, not yet connected, for a session that must last. Its caller ends it. */
  readonly separateClient: () => Client;
  readonly #pool: Pool;
  readonly #watchdog: Watchdog;
  readonly #idle = new Set<Client>();
  readonly #idleMsMax: number;
  #patientUntil = 0;
  #silence: { readonly error: unknown; readonly until: number } | undefined;

  private constructor(pool: Pool, separateClient: () => Client, label: string, idleMsMax: number) {
    this.#pool = pool;
    this.separateClient = separateClient;
    this.label = label;
    this.#watchdog = new Watchdog(separateClient);
    this.#idleMsMax = idleMsMax;
    pool.on("release", (_, client) => this.#idle.add(client));
    pool.on("acquire", (client) => this.#idle.delete(client));
    pool.on("remove", (client) => this.#idle.delete(client));
  }

  /** A transaction that blocks another's may be ended once the server has waited `idleMsMax` for this process. */
  static async open(url: string | undefined, caller: string, idleMsMax = serverIdleMsMax): Promise<PostgresPool> {
    if (!url) {
      throw invalid(`${caller} was given no URL.`, "Set the environment variable that the config reads it from.");
    }
    const { default: pg } = await import("pg");
    let label: string;
    try {
      if (!isWellFormed(url)) throw new SyntaxError("malformed URL");
      const { host, port, database } = new pg.Client({ connectionString: url });
      label = `PostgreSQL at ${host}:${port}/${database ?? ""}`;
    } catch (error) {
      // The parser's own error may quote the URL, so it is not kept as the cause.
      if (error instanceof Error && "path" in error) {
        throw invalid(`The PostgreSQL URL names a file that can't be read: ${error.path}.`, "Check its path.");
      }
      throw invalid(
        `The URL given to ${caller} can't be read.`,
        "Write it as postgres://user:password@host:5432/database, and percent-encode the password.",
      );
    }
    const settings = {
      connectionString: url,
      fallback_application_name: "continuum",
      connectionTimeoutMillis: connectMsMax,
      query_timeout: queryMsMax,
      keepAlive: true,
    };
    const pool = new pg.Pool({ ...settings, max: connectionsMax, allowExitOnIdle: true });
    // A dropped connection fails its next query. Unheard, these events would end the process.
    pool.on("error", () => {});
    pool.on("connect", (client) => client.on("error", () => {}));
    return new PostgresPool(pool, () => new pg.Client(settings), label, idleMsMax);
  }

  /** For a statement that is safe to run twice. */
  readonly query: Query = async <Row extends object>(text: string, values: readonly unknown[] = []) => {
    const { client, results } = await this.#start(text, values);
    client.release();
    return (results.at(-1)?.rows ?? []) as Row[];
  };

  /**
   * Runs `work` at most once, and commits unless it throws. The `opening` statements travel with BEGIN, which saves their
   * round trips, and `work` is given the rows of each. They take no parameters, and may be run again if a connection drops.
   */
  async transaction(
    work: (query: Query, opened: readonly object[][]) => Promise<void>,
    opening: readonly string[] = [],
  ): Promise<void> {
    const { client, results } = await this.#start([begin, ...opening].join(";\n"), []);
    const opened = results.slice(results.length - opening.length).map(({ rows }) => rows);
    let broken = false;
    const query: Query = async (text, values = []) => {
      try {
        return (await this.runOn(client, text, values)).at(-1)?.rows ?? [];
      } catch (error) {
        broken = true;
        if (wasDropped(error)) this.#patientUntil = performance.now() + patientForMs;
        throw this.#explain(error);
      }
    };
    try {
      await work(query, opened);
      await query("COMMIT");
    } catch (error) {
      if (!broken) await query("ROLLBACK").catch(() => {});
      throw error;
    } finally {
      client.release(broken);
    }
  }

  /** Runs a text once on a given connection, and gives up if that hangs. Its errors are not yet explained. */
  async runOn(client: Client, text: string, values: readonly unknown[] = []): Promise<QueryResult[]> {
    const idleMsMax = performance.now() < this.#patientUntil ? serverIdleMsMax : this.#idleMsMax;
    try {
      return await this.#watchdog.query(client, text, values, idleMsMax);
    } catch (error) {
      if (error instanceof HungError) this.#dropIdle();
      this.#noteIfSilent(error);
      throw error;
    }
  }

  async close(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }

  /** A connection that died while idle shows it only when used, and every one in the pool may have. */
  async #start(text: string, values: readonly unknown[]): Promise<Started> {
    if (this.#silence && performance.now() < this.#silence.until) throw this.#explain(this.#silence.error);
    let client: PoolClient | undefined;
    const attempt = async (): Promise<Started> => {
      client = undefined;
      client = await this.#pool.connect();
      return { client, results: await this.runOn(client, text, values) };
    };
    const delayAfter = (error: unknown, failures: number): number | undefined => {
      client?.release(true);
      const mayAnotherWork = error instanceof HungError ? error.isServerReachable : wasDropped(error);
      return client !== undefined && mayAnotherWork && failures <= connectionsMax ? 0 : undefined;
    };
    return retry(attempt, { delayAfter }).catch((error: unknown) => {
      this.#noteIfSilent(error);
      throw this.#explain(error);
    });
  }

  /** What hangs one connection has usually hung the rest, and a new one costs far less than finding that out. */
  #dropIdle(): void {
    for (const client of this.#idle) client.connection.stream.destroy();
  }

  #noteIfSilent(error: unknown): void {
    const isSilent =
      error instanceof HungError ? !error.isServerReachable : /connection timeout/.test(messageOf(error));
    if (isSilent) this.#silence = { error, until: performance.now() + failFastForMs };
  }

  #explain(cause: unknown): ContinuumError {
    const reason = messageOf(cause) || codeOf(cause);
    const [kind, remedy] = diagnose(codeOf(cause), reason);
    return new ContinuumError(kind, { problem: `Can't use ${this.label}: ${reason}.`, remedy, cause });
  }
}

function wasDropped(error: unknown): boolean {
  return /^(57P0|08|ECONNRESET|EPIPE)/.test(codeOf(error)) || /terminated|not queryable/.test(messageOf(error));
}

/** Where an "@" follows the host, part of an unescaped password would be taken for the address, and printed. */
function isWellFormed(url: string): boolean {
  return /^postgres(ql)?:\/\/[^/?#]*(\/[^?@#]*)?(\?[^#]*)?$/i.test(url) && !/\/\/[^/@]*\?.*@/.test(url);
}

function diagnose(code: string, reason: string): [ErrorKind, string] {
  if (code.startsWith("28") || reason.startsWith("SASL")) return ["invalid", "Check the user and password in the URL."];
  if (code === "3D000") return ["invalid", "Create the database, or correct its name in the URL."];
  if (code === "42501") return ["invalid", "Grant the user that right, or give a schema that it owns."];
  if (code === "42P07" || code === "42939") return ["invalid", "Give another schema."];
  if (/CERT|SELF_SIGNED/.test(code) || /support SSL/.test(reason)) return ["invalid", "Check the URL's TLS settings."];
  if (/^(42P01|42703|3F000|XX00[12])$/.test(code)) return ["damaged", "Restore the schema from a backup."];
  return ["unavailable", "Check that the server is up and can be reached."];
}
