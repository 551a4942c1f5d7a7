import { Gate } from "./gate.ts";
import { limits } from "./limits.ts";
import { type Step, stepsOf } from "./plan/step.ts";

/** How the one `memory` setting is shared out, so that it bounds the process however many streams are behind. */
export class MemoryBudget {
  /** What DuckDB may use before it spills to disk. */
  readonly queryBytes: number;
  /** Message bytes in one read, which are buffered outside DuckDB. */
  readonly readBytes: number;
  /** Every stream's backlog reads take turns here. */
  readonly backlogReads = new Gate(limits.backlogReadsAtOnce);

  constructor(bytes: number) {
    this.queryBytes = Math.floor(bytes * limits.queryMemoryShare);
    this.readBytes = Math.floor((bytes - this.queryBytes) / (2 * limits.backlogReadsAtOnce));
  }

  /** Input rows in one piece of bulk work: few enough that a step which holds its input seldom has to spill. */
  bulkRows(plan: Step): number {
    const holdsInput = (step: Step): boolean =>
      step.kind === "aggregate"
        ? step.window.kind === "session"
        : !["scan", "where", "select", "union"].includes(step.kind);
    return stepsOf(plan).some(holdsInput)
      ? Math.min(this.queryBytes / limits.heldRowBytes, limits.bulkRowsMax)
      : limits.bulkRowsMax;
  }
}
