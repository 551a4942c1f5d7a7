import type { Change, SinkConnector } from "continuum-pipeline";
import type { Row } from "../../../../core/base/schema/values.ts";

/** A sink in memory, with transactions, that refuses what `state.refuses` says. */
export function choosySink<R>(refuses: (change: Change) => boolean) {
  const state = {
    refuses,
    rows: new Map<string, Row>(),
    cursor: undefined as string | undefined,
    /** Every upsert that it has committed. */
    taken: [] as Row[],
    beforeCommit: async () => {},
    afterCommit() {},
  };
  const sink: SinkConnector = {
    kind: "sink",
    name: "choosy",
    connect: async () => ({
      cursor: async () => state.cursor,
      async deliver({ cursor, previous, reset, changes, refuse }) {
        const rows = new Map(reset ? [] : state.rows);
        const taken = [...state.taken];
        for await (const batch of changes) {
          for (const change of batch) {
            if (state.refuses(change)) refuse(change, "Not this one.");
            else if (change.kind === "delete") rows.delete(change.id);
            else taken.push(rows.set(change.id, change.row).get(change.id));
          }
        }
        await state.beforeCommit();
        if (previous !== state.cursor) throw new Error("The cursor has moved.");
        Object.assign(state, { cursor, rows, taken });
        state.afterCommit();
      },
      async close() {},
    }),
  };
  return { state, sink: sink as SinkConnector<R> };
}
