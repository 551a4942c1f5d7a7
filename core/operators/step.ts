import type { AggregateStep } from "./aggregate/step.ts";
import type { CallStep } from "./call/step.ts";
import type { DistinctStep } from "./distinct/step.ts";
import type { JoinStep } from "./join/step.ts";
import type { LookupStep } from "./lookup/step.ts";
import type { MirrorStep } from "./mirror/step.ts";
import type { OverStep } from "./over/step.ts";
import type { ProcessStep } from "./process/step.ts";
import type { ResultsStep } from "./results/step.ts";
import type { ScanStep } from "./scan/step.ts";
import type { SelectStep } from "./select/step.ts";
import type { TableStep } from "./table/step.ts";
import type { TopStep } from "./top/step.ts";
import type { UnionStep } from "./union/step.ts";
import type { UnnestStep } from "./unnest/step.ts";
import type { WhereStep } from "./where/step.ts";

/**
 * A plan is a tree of steps. Apart from the user's own functions it is plain data, and its JSON is a job's version, so
 * the fields of an existing step, and their order, must not change.
 *
 * Each kind has a folder here. Add a new one to this union, and the compiler points at what it lacks.
 */
export type Step =
  | ScanStep
  | ResultsStep
  | MirrorStep
  | WhereStep
  | SelectStep
  | CallStep
  | UnnestStep
  | UnionStep
  | DistinctStep
  | JoinStep
  | TableStep
  | LookupStep
  | AggregateStep
  | TopStep
  | OverStep
  | ProcessStep;

export type StepOfKind<Kind extends Step["kind"]> = Extract<Step, { readonly kind: Kind }>;
