import { mapValues, originOf, type Schema } from "../../base/schema/data-type.ts";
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
  const { table, time } = stream;
  return table ? { kind: "table", input: scan, ...table, columns: rowColumns(table, time) } : scan;
}

/** A database's change can leave a column as it was when no earlier version has its value, and the row then has a null. */
function rowColumns({ columns, keys, isCaptured }: TableSpec, time: string): Schema {
  if (!isCaptured) return columns;
  return mapValues(columns, (type, name) => {
    const isAlwaysGiven = name === time || keys.includes(name) || originOf(name, type).part !== "value";
    return isAlwaysGiven ? type : { ...type, nullable: true };
  });
}
