import type { StreamSpec, TableSpec } from "../../plan/stream-spec.ts";
import type { UnaryStep } from "../common/step-shapes.ts";
import type { ScanStep } from "../scan/step.ts";

/** The current rows of a table, from the stream of its versions. Each has the time and the id of its version. */
export interface TableStep extends UnaryStep, TableSpec {
  readonly kind: "table";
}

/** The step that a stream stands for in a flow: its records, or for a table, its current rows. */
export function sourceStep(stream: StreamSpec): ScanStep | TableStep {
  const scan: ScanStep = { kind: "scan", stream, columns: stream.columns };
  return stream.table ? { kind: "table", input: scan, ...stream.table } : scan;
}
