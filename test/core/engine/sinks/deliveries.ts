import type { Change, Delivery, Sink, SinkConnector, SinkContext } from "continuum-pipeline";
import { onTestFinished } from "vitest";
import { systemClock } from "../../../../connectors/system-clock/system-clock.ts";
import type { Row } from "../../../../core/base/schema/values.ts";

export const noon = new Date("2026-03-01T12:00:00Z");

export const upsert = (id: string, row: Row, time = noon): Change => ({
  kind: "upsert",
  id,
  time,
  row: { ...row, _id: id, _status: "provisional" },
});
export const remove = (id: string): Change => ({ kind: "delete", id, time: noon });

/** A sink's nth delivery. An error among the batches is thrown when its turn comes. */
export function delivery(n: number, batches: (Change[] | Error)[], more: Partial<Delivery> = {}): Delivery {
  async function* changes() {
    for (const batch of batches) {
      if (batch instanceof Error) throw batch;
      yield batch;
    }
  }
  return {
    cursor: `c${n}`,
    previous: n === 1 ? undefined : `c${n - 1}`,
    reset: n === 1,
    changes: changes(),
    refuse(change, reason) {
      throw new Error(`${change.id} was refused: ${reason}`);
    },
    statuses: [],
    signal: new AbortController().signal,
    ...more,
  };
}

/** A connection that is closed when the test ends. */
export async function connectSink(connector: SinkConnector, context: Partial<SinkContext> = {}): Promise<Sink> {
  const sink = await connector.connect({
    root: ".",
    directory: ".",
    clock: systemClock,
    job: "job",
    id: "project/job/sink",
    columns: { n: { kind: "int", nullable: true } },
    ...context,
  });
  onTestFinished(() => sink.close());
  return sink;
}
