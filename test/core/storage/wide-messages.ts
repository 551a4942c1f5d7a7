import { randomBytes } from "node:crypto";
import { count, job, stream, sum, t, tumbling } from "continuum-pipeline";
import type { Log } from "../../../core/ports/log.ts";

export function totalsOfWide(more = {}) {
  const wide = stream("wide", { columns: { at: t.timestamp(), n: t.int(), body: t.string(), ...more }, time: "at" });
  return job(
    "totals",
    wide.window(tumbling("1d")).aggregate(({ n }) => ({ rows: count(), total: sum(n) })),
  );
}

/** Text that doesn't compress much. Unless `isValid`, its `n` has the wrong type. */
export function wideMessage(at: number, bytes: number, isValid = true): string {
  const body = randomBytes(bytes / 2).toString("hex");
  return JSON.stringify({ at: new Date(at * 1000), n: isValid ? 1 : "one", body });
}

export function appendWide(log: Log, messages: number, bytes: number, isValid = true): Promise<void> {
  function* batches() {
    for (let at = 0; at < messages; at++) yield [{ value: wideMessage(at, bytes, isValid), partition: 0 }];
  }
  return log.append("wide", batches());
}
