import type { Schema } from "../../base/schema/data-type.ts";
import type { StepWindow } from "../../plan/windows.ts";
import type { Step } from "../step.ts";
import type { Place } from "./place.ts";
import { place } from "./place.ts";

/** What every step has. */
export interface StepBase {
  /** The columns of the rows that the step gives. */
  readonly columns: Schema;
  readonly [place]?: Place;
}

/** A step that reads one other step. */
export interface UnaryStep extends StepBase {
  readonly input: Step;
}

/** A step whose rows for one key depend only on that key's input, such as `distinct`. */
export interface KeyedStep extends UnaryStep {
  readonly keys: readonly string[];
}

/** A keyed step that also divides its input into windows. */
export interface Grouping extends KeyedStep {
  readonly window: StepWindow;
}
