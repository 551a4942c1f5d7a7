import { createHash } from "node:crypto";
import { functionText } from "./function-text.ts";
import type { Step } from "./step.ts";
import type { StreamSpec } from "./stream-spec.ts";

export function fingerprint(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 12);
}

/** Everything that decides which rows a stream's messages become. */
export function decoderOf(stream: StreamSpec): string {
  const columns = Object.entries(stream.columns).sort(([a], [b]) => (a < b ? -1 : 1));
  return fingerprint(JSON.stringify([columns, stream.time, stream.format?.identity]));
}

/**
 * A plan as JSON: its steps and the text of its functions. Where records are stored, and when they count as
 * late, are left out, so a change of config is not a new version.
 */
export function planText(plan: Step): string {
  return JSON.stringify(plan, function (this: Partial<Step>, key, value: unknown) {
    if (typeof value === "function") return functionText(value);
    if (this.kind === "scan" && key === "stream") return { name: this.stream?.name, time: this.stream?.time };
    // Types inside a plan follow from the streams' columns; only those that a step declares are its own.
    const derived = key === "columns" && this !== plan && this.kind !== "call" && this.kind !== "process";
    return derived ? undefined : value;
  });
}
