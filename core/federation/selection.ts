import type { Ranges } from "../base/time/ranges.ts";
import type { Step } from "../operators/step.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { chainOf } from "./chains.ts";
import { rowsAfter } from "./estimates.ts";
import type { Chain, QuestionOf } from "./messages.ts";
import type { ExportName } from "./sources.ts";

/** Where an export was found, and about how many of its rows a query reaches. */
export interface Found {
  readonly path: readonly string[];
  readonly rows: number;
}

/** Filters and choices of columns over one export, all of which its site can apply. */
export interface Selection {
  readonly step: Step;
  readonly stream: StreamSpec;
  readonly from: ExportName;
  readonly steps: Chain;
  /** The sites that lead to the export, if it was found. */
  readonly route: readonly string[] | undefined;
  /** The site that has the export. */
  readonly site: string;
  /** About how many rows the steps give. */
  readonly rows: number;
}

/** Undefined unless one site can compute the step from one export. `found` is by stream. */
export function selectionOf(step: Step, found: ReadonlyMap<string, Found>): Selection | undefined {
  const { base, steps } = chainOf(step);
  if (base.kind !== "scan" || !base.stream.remote) return undefined;
  const location = found.get(base.stream.name);
  return {
    step,
    stream: base.stream,
    from: base.stream.remote,
    steps,
    route: location?.path,
    site: location?.path.at(-1) ?? "",
    rows: rowsAfter(location?.rows ?? 0, steps),
  };
}

export function questionOf({ stream, steps }: Selection, times: Ranges): Omit<QuestionOf<"rows">, "join" | "parts"> {
  return { kind: "rows", as: stream.name, columns: stream.columns, times: [...times], steps };
}
