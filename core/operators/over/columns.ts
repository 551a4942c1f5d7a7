import type { OverStep } from "./step.ts";

/** Whether the step computes a column, and doesn't pass it on from its input. */
export function isComputed({ aggregates, previous }: OverStep, column: string): boolean {
  return Object.hasOwn(aggregates, column) || Object.hasOwn(previous, column);
}

export function passedColumns(step: OverStep): string[] {
  return Object.keys(step.columns).filter((name) => !isComputed(step, name));
}
