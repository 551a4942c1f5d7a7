import { ContinuumError } from "../../core/base/errors.ts";
import type { Change, Delivery } from "../../core/ports/sink.ts";
import { codeOf } from "../folder/disk-error.ts";
import type { Query } from "./postgres-pool.ts";
import type { SinkTable } from "./prepare-table.ts";
import { applyAllButRefused, beginChanges } from "./refused-rows.ts";
import { quoteName, timeText } from "./sink-columns.ts";

/** Applies a delivery within a transaction, in one statement for each batch that has no row to refuse. */
export async function applyDelivery<R>(query: Query, table: SinkTable, delivery: Delivery<R>): Promise<void> {
  try {
    await moveCursor(query, table, delivery);
    // Not TRUNCATE: readers keep the old rows until the commit.
    if (delivery.reset) await query(`DELETE FROM ${table.name}`);
    const apply = (changes: readonly Change<R>[]): Promise<void> => {
      delivery.signal.throwIfAborted();
      return applyChanges(query, table, changes);
    };
    await beginChanges(query);
    for await (const batch of delivery.changes)
      await applyAllButRefused(query, table, lastOfEachId(batch), apply, delivery.refuse);
    await applyStatuses(query, table, delivery.statuses);
    delivery.signal.throwIfAborted();
  } catch (error) {
    throw explained(error, table);
  }
}

/** It goes first, so that of two owners the second waits here, and then finds that the cursor has moved. */
async function moveCursor<R>(query: Query, table: SinkTable, { cursor, previous }: Delivery<R>): Promise<void> {
  // The table that is checked can't then be swapped for another.
  await query(`LOCK TABLE ${table.name} IN ROW EXCLUSIVE MODE`);
  const moved = await query(
    `UPDATE ${table.progress} SET cursor = $2 WHERE key = $1 AND cursor IS NOT DISTINCT FROM $3
     AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = to_regclass($4) AND conname::text = key) RETURNING key`,
    [table.key, cursor, previous ?? null, table.name],
  );
  if (moved.length === 0) throw changedUnder(table, "was written or replaced by another process");
}

/** One statement can't touch a row twice, and only an id's last change outlives the transaction. */
function lastOfEachId<R>(batch: readonly Change<R>[]): Change<R>[] {
  return [...new Map(batch.map((change) => [change.id, change])).values()];
}

async function applyChanges<R>(query: Query, table: SinkTable, latest: readonly Change<R>[]): Promise<void> {
  const upserts = latest.filter((change) => change.kind === "upsert");
  const fields = [
    { name: "_id", type: "text", values: upserts.map(({ id }) => id) },
    { name: "_time", type: "timestamptz", values: upserts.map(({ time }) => timeText(time)) },
    { name: "_status", type: "text", values: upserts.map(({ row }) => row._status) },
    ...table.columns.map(({ name, type, text }) => ({
      name: quoteName(name),
      type,
      values: upserts.map(({ row }) => {
        const value = (row as Record<string, unknown>)[name] ?? null;
        return value === null ? null : text(value);
      }),
    })),
  ];
  const updates = [
    ...fields.slice(1).map(({ name }) => `${name} = excluded.${name}`),
    ...table.retired.map((name) => `${quoteName(name)} = NULL`),
  ];
  await query(
    `WITH deleted AS (DELETE FROM ${table.name} WHERE _id = ANY ($1::text[]))
     INSERT INTO ${table.name} AS target (${fields.map(({ name }) => name)})
     SELECT * FROM unnest(${fields.map(({ type }, at) => `$${at + 2}::${type}[]`)})
     ON CONFLICT (_id) DO UPDATE SET ${updates}`,
    [latest.filter(({ kind }) => kind === "delete").map(({ id }) => id), ...fields.map(({ values }) => values)],
  );
}

/** Given each range's bounds as values, the planner can see that it is narrow and use the index on `_time`. */
async function applyStatuses(query: Query, { name }: SinkTable, statuses: Delivery["statuses"]): Promise<void> {
  for (const { from, to, status } of statuses) {
    await query(`UPDATE ${name} SET _status = $3 WHERE _time >= $1 AND _time < $2 AND _status <> $3`, [
      timeText(from),
      timeText(to),
      status,
    ]);
  }
}

function changedUnder({ name }: SinkTable, what: string): ContinuumError {
  return new ContinuumError("conflict", {
    problem: `The table ${name} ${what}.`,
    remedy: "The sink goes on from what the table now holds.",
  });
}

function explained(error: unknown, table: SinkTable): unknown {
  if (!(error instanceof ContinuumError)) return error;
  const code = codeOf(error.cause);
  if (/^(42P01|42703|3F000)$/.test(code)) return changedUnder(table, "was dropped, or lost a column");
  if (!/^(22|23|54)/.test(code)) return error;
  const remedy = `Correct or remove the column, constraint or trigger of ${table.name} that causes it.`;
  return new ContinuumError("invalid", { problem: error.problem, remedy, cause: error });
}
