import { withRetries } from "../../../base/supervise.ts";
import type { ViewEntry } from "../../../catalog/entries.ts";
import { deleteView } from "../../../catalog/views.ts";
import { ErasedRows } from "../../../engine/erase/erased-rows.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { PlainRequest } from "../../../serving/views/view-request.ts";
import type { EraseContext } from "../context.ts";

/** Deletes the stream's views whose conditions name an erased value, since their requests and plans are in the catalog. */
export function deleteViewsNaming({ context, signal }: EraseContext, stream: StreamSpec): Promise<void> {
  return withRetries(context, `erasing from the views of "${stream.name}"`, signal, () =>
    context.tasks.run(signal, async (task) => {
      const snapshot = await task.snapshot();
      const erased = new ErasedRows(task, snapshot, stream);
      const named = snapshot.all("view").flatMap((view) => conditionValues(view, stream.name, erased.columns));
      if (named.length === 0) return;
      const table = await task.sql.create(["id VARCHAR", "named VARCHAR"]);
      await task.sql.append(table, named);
      const rows = `(SELECT id, named::JSON AS named FROM ${table})`;
      const carried = erased.columns.map((column) => ({ column, path: ["named", column] }));
      const schema = { named: { kind: "json", nullable: false } } as const;
      const found = await task.sql.rows(
        `SELECT DISTINCT _key FROM ${await erased.carrying(rows, "id", schema, carried)}`,
      );
      await task.catalog.commit((draft) => {
        for (const [id] of found) deleteView(draft, String(id));
      });
    }),
  );
}

/** The view's id beside each value that it compares a column with, as JSON. The other columns have their first values. */
function conditionValues({ id, request }: ViewEntry, stream: string, columns: readonly string[]): [string, string][] {
  const { stream: streams, where = {} } = request as PlainRequest;
  if (![streams].flat().includes(stream)) return [];
  const tested = Object.entries(where).filter(([column]) => columns.includes(column));
  const values = tested.map(([column, condition]) => {
    const all = typeof condition === "object" && condition !== null ? Object.values(condition).flat() : [condition];
    return [column, all] as const;
  });
  const first = Object.fromEntries(values.map(([column, [value]]) => [column, value]));
  return values.flatMap(([column, all]) =>
    all.map((value): [string, string] => [id, JSON.stringify({ ...first, [column]: value })]),
  );
}
