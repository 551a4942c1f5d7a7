import type { SignedRow } from "../../../base/live/values.ts";
import { remembered } from "../../../base/remembered.ts";
import type { Range } from "../../../base/time/ranges.ts";
import type { Horizons } from "../../../catalog/job/entries.ts";
import type { Extents } from "../../../catalog/job/extents.ts";
import { addExtents, extentsOf } from "../../../catalog/job/extents.ts";
import type { ProcessStep } from "../../process/step.ts";
import type { Step } from "../../step.ts";
import { inputsOf, processesOf, stepsOf } from "../analysis/tree.ts";
import type { BulkAccess, Push } from "./live-operator.ts";

/** All that one push has changed. */
export interface PushResult {
  readonly rows: readonly SignedRow[];
  readonly rejects: readonly SignedRow[];
  /** The rejects of the steps that come before a `process` step. */
  readonly earlyRejects: readonly SignedRow[];
  /** By the name of the `process` step. */
  readonly calls: ReadonlyMap<string, readonly SignedRow[]>;
  readonly extents: Extents;
}

/** Gathers what the operators of one push note beside their rows. */
export class PushNotes implements Push {
  readonly bulk: BulkAccess;
  readonly horizons: Horizons | undefined;
  readonly #roles: RejectRoles;
  #rejects: readonly SignedRow[] = [];
  #earlyRejects: readonly SignedRow[] = [];
  readonly #calls = new Map<string, readonly SignedRow[]>();
  readonly #sessions: Range[] = [];
  #extents: Extents = [];

  constructor(plan: Step, { bulk, horizons }: Pick<Push, "bulk"> & Partial<Pick<Push, "horizons">>) {
    this.bulk = bulk;
    this.horizons = horizons;
    this.#roles = rejectRolesOf(plan);
  }

  noteRejects(step: Step, rejects: readonly SignedRow[]): void {
    if (this.#roles.late.has(step)) this.#rejects = this.#rejects.concat(rejects);
    if (this.#roles.early.has(step)) this.#earlyRejects = this.#earlyRejects.concat(rejects);
  }

  noteCalls({ name }: ProcessStep, calls: readonly SignedRow[]): void {
    this.#calls.set(name, calls);
  }

  noteSession(session: Range): void {
    this.#sessions.push(session);
  }

  /** Takes in what another process made of one step, and gives that step's changes. */
  include(step: Step, result: PushResult): readonly SignedRow[] {
    this.noteRejects(step, result.rejects);
    this.#earlyRejects = this.#earlyRejects.concat(result.earlyRejects);
    for (const [name, calls] of result.calls) this.#calls.set(name, calls);
    this.#extents = addExtents(this.#extents, result.extents);
    return result.rows;
  }

  result(rows: readonly SignedRow[]): PushResult {
    const extents = addExtents(this.#extents, extentsOf(this.#sessions));
    return { rows, rejects: this.#rejects, earlyRejects: this.#earlyRejects, calls: this.#calls, extents };
  }
}

/** A step's rejects are early if a `process` step reads it, and late if the job's rows do directly. They can be both. */
interface RejectRoles {
  readonly early: ReadonlySet<Step>;
  readonly late: ReadonlySet<Step>;
}

const rejectRolesOf = remembered((plan: Step): RejectRoles => {
  const readDirectly = (step: Step): Step[] => [
    step,
    ...(step.kind === "process" ? [] : inputsOf(step).flatMap(readDirectly)),
  ];
  return {
    early: new Set(processesOf(plan).flatMap(({ input }) => stepsOf(input))),
    late: new Set(readDirectly(plan)),
  };
});
