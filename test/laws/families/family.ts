import type fc from "fast-check";
import type { StepRecipe } from "../recipes.ts";
import type { Twin } from "../twin.ts";

/**
 * A kind of step with its own generator, so that the laws and the simulator can aim at it, and so that adding one changes
 * no other seed's plan. `Options` is plain JSON, with durations in ticks.
 */
export interface Family<Options> {
  readonly options: fc.Arbitrary<Options>;
  twin(options: Options, wiring: FamilyWiring): Twin;
  /** Named plans that test the step harder than chance would. `step` makes one of this family's recipes. */
  plans(step: (options: Options, wiring?: RecipeWiring) => StepRecipe): [name: string, recipe: StepRecipe[]][];
  /** The same step over streams whose archive expires, if some options are refused there. */
  withExpiry?(options: Options): Options;
  /** The same step in a job that waits for complete rows, if some options keep them from ever being so. */
  withDeadline?(options: Options): Options;
  /** Whether `affectedTimes` and `inputTimes` are only bounds for these options, as a session's are, and not inverses. */
  hasLooseReach?(options: Options): boolean;
}

export interface RecipeWiring {
  readonly back?: number;
  readonly field?: number;
  readonly other?: number;
}

export interface FamilyWiring {
  /** A name that no other step of the plan has. */
  readonly name: string;
  readonly input: Twin;
  /** A second flow, for a step that has two inputs. */
  readonly other: Twin;
  /** Chooses among the input's whole numbers, for `fieldOf`. */
  readonly field: number | undefined;
  /** The length of a tick, in milliseconds. */
  readonly tick: number;
}
