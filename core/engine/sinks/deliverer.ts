import { conflict } from "../../catalog/catalog.ts";
import type { SinkCursor, SinkEntry } from "../../catalog/entries.ts";
import type { Guard } from "../../catalog/leases.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { ContinuumError, isKind, messageOf } from "../../errors.ts";
import type { JobSpec } from "../../plan/job.ts";
import type { Change, Sink, SinkConnector } from "../../ports/sink.ts";
import type { Runtime } from "../../runtime.ts";
import { type Row, rowReader } from "../../schema/values.ts";
import type { Table } from "../../sql/session.ts";
import { names, unionAll } from "../../sql/text.ts";
import { Task } from "../../task.ts";
import { formatInstant } from "../../time/instant.ts";
import { rowsTable } from "../refresh/compute.ts";
import { currentEntry, SupersededError } from "../refresh/versions.ts";
import { patchMarks, readFiles, readTable } from "../results/read-table.ts";
import { statusSql } from "../status.ts";
import { trimOutbox } from "./outbox.ts";
import { type DeliveryPlan, planDelivery } from "./plan-delivery.ts";

interface Connection {
  readonly sink: Sink;
  /** The cursor that the sink holds, as it holds it. */
  stored: string | undefined;
  cursor: SinkCursor;
  reset: boolean;
}

/** Feeds one sink from its job's outbox. The sink's own cursor decides where to go on from, if it keeps one. */
export class Deliverer {
  readonly #runtime: Runtime;
  readonly #job: JobSpec;
  readonly #connector: SinkConnector<never>;
  readonly #guard: Guard;
  #connection: Connection | undefined;

  constructor(runtime: Runtime, job: JobSpec, connector: SinkConnector<never>, guard: Guard) {
    this.#runtime = runtime;
    this.#job = job;
    this.#connector = connector;
    this.#guard = guard;
  }

  /** Makes one delivery if one is due, and says whether more remains. A failure is noted for `status`. */
  async deliver(seen: Snapshot, signal: AbortSignal): Promise<boolean> {
    currentEntry(seen, this.#job);
    try {
      const { connection, snapshot } = this.#connection
        ? { connection: this.#connection, snapshot: seen }
        : await this.#connect();
      this.#connection = connection;
      const plan = planDelivery(snapshot, this.#job, this.#connector, connection.cursor);
      if (plan)
        await Task.run(this.#runtime, signal, (task) => this.#send(task, task.use(snapshot), connection, plan, signal));
      const { cursor, failure } = this.#entry(snapshot);
      if (failure || JSON.stringify(cursor) !== JSON.stringify(connection.cursor))
        await this.#note(() => ({ cursor: connection.cursor, failure: undefined }));
      return plan?.isPartial ?? false;
    } catch (cause) {
      await this.close();
      if (signal.aborted || cause instanceof SupersededError) throw cause;
      const message = messageOf(cause);
      await this.#note(({ failure }, now) => ({ failure: { since: failure?.since ?? now, message } })).catch(() => {});
      if (isKind(cause, "conflict")) throw cause;
      const problem = `Sink "${this.#connector.name}" of job "${this.#job.name}" failed: ${cause instanceof ContinuumError ? cause.problem : message}`;
      const remedy = cause instanceof ContinuumError ? cause.remedy : "Its changes are kept until it takes them.";
      throw new ContinuumError(cause instanceof ContinuumError ? cause.kind : "unavailable", {
        problem,
        remedy,
        cause,
      });
    }
  }

  async close(): Promise<void> {
    const sink = this.#connection?.sink;
    this.#connection = undefined;
    // It may be closing because it is broken.
    await sink?.close().catch(() => {});
  }

  #entry(snapshot: Snapshot): SinkEntry {
    const entry = snapshot.get("sink", this.#connector.name, this.#job.name);
    if (entry) return entry;
    throw conflict(
      `Sink "${this.#connector.name}" of job "${this.#job.name}" was removed by a run with another config.`,
    );
  }

  /**
   * Connecting may fence another process, so the lease is checked before. The sink's cursor is judged against a
   * snapshot taken after: an older one could lead the sink backwards.
   */
  async #connect(): Promise<{ connection: Connection; snapshot: Snapshot }> {
    const { root, directory, clock, log, catalog } = this.#runtime;
    const { name: job, plan } = this.#job;
    const owned = async (): Promise<Snapshot> => (await catalog.commit(this.#guard)).snapshot;
    const id = `${(await owned()).get("project", "project")?.id}/${job}/${this.#connector.name}`;
    const sink = (await this.#connector.connect({
      root,
      directory,
      clock,
      log,
      job,
      id,
      columns: plan.columns,
    })) as Sink;
    try {
      const stored = await sink.cursor?.();
      const snapshot = await owned();
      return { connection: { sink, stored, ...this.#resume(snapshot, sink, stored) }, snapshot };
    } catch (error) {
      await sink.close().catch(() => {});
      throw error;
    }
  }

  #resume(snapshot: Snapshot, sink: Sink, stored: string | undefined): Pick<Connection, "cursor" | "reset"> {
    const { revision } = currentEntry(snapshot, this.#job);
    const { cursor } = this.#entry(snapshot);
    const isFilled = this.#connector.history ?? true;
    if (!sink.cursor) return { cursor, reset: isFilled && cursor.delivery === 0 };
    const held = stored === undefined ? undefined : (JSON.parse(stored) as SinkCursor);
    // It is ahead if we stopped between its commit and ours, but past the job only if the catalog was restored.
    if (held?.epoch === cursor.epoch && held.delivery >= cursor.delivery && held.revision <= revision)
      return { cursor: held.delivery > cursor.delivery ? held : cursor, reset: false };
    return { cursor: isFilled ? { ...cursor, given: [], statuses: {} } : cursor, reset: isFilled };
  }

  async #send(
    task: Task,
    snapshot: Snapshot,
    connection: Connection,
    plan: DeliveryPlan,
    signal: AbortSignal,
  ): Promise<void> {
    const { cursor, sink, reset } = connection;
    const table = rowsTable(this.#job);
    const entries = cursor.given.length > 0 ? plan.entries.map((entry) => ({ ...entry, times: cursor.given })) : [];
    const changed = (await readFiles(task, snapshot, table.columns, entries, patchMarks)).map(
      (rows) => `(FROM ${rows} WHERE _order > ${cursor.revision} AND _order <= ${plan.next.revision})`,
    );
    const filled = `(SELECT *, false AS _deleted, ${plan.next.revision + 1} AS _order FROM ${await readTable(task, snapshot, table, plan.fill)})`;
    const rows = await task.sql.table(
      `(SELECT *, ${statusSql(plan.status)} AS _status FROM ${unionAll([...changed, filled])} ORDER BY _order, _deleted DESC, _time, _id)`,
    );
    if (rows.rows === 0 && plan.restated.length === 0 && !reset) {
      connection.cursor = plan.next;
      return;
    }
    const next = { ...plan.next, delivery: cursor.delivery + 1 };
    const text = JSON.stringify(next);
    const statuses = plan.restated.map(({ from, to, status }) => ({
      from: new Date(formatInstant(from)),
      to: new Date(formatInstant(to)),
      status,
    }));
    await sink.deliver({
      cursor: text,
      previous: connection.stored,
      reset,
      changes: this.#changes(task, rows),
      statuses,
      signal,
    });
    Object.assign(connection, { stored: text, cursor: next, reset: false });
  }

  async *#changes(task: Task, rows: Table): AsyncIterable<Change[]> {
    const { columns } = this.#job.plan;
    const read = rowReader(columns);
    for await (const page of task.sql.pages(rows, [...names(columns), "_id", "_status", "_deleted", "_time // 1000"])) {
      yield page.map((values): Change => {
        const [id, status, deleted, ms] = values.slice(-4);
        const place = { id: String(id), time: new Date(formatInstant(Number(ms))) };
        if (deleted) return { kind: "delete", ...place };
        return {
          kind: "upsert",
          ...place,
          row: Object.assign(read(values), { _id: id, _status: status }) as Row & { _id: string; _status: never },
        };
      });
    }
  }

  async #note(change: (entry: SinkEntry, now: number) => Partial<SinkEntry>): Promise<void> {
    await this.#runtime.catalog.commit((draft) => {
      this.#guard(draft);
      const entry = this.#entry(draft);
      draft.put("sink", entry.name, { ...entry, ...change(entry, timeOf(draft.stamp)) }, this.#job.name);
      trimOutbox(draft, this.#job.name);
    });
  }
}
