import { onTestFinished } from "vitest";
import { limits } from "../../core/base/limits.ts";

/** Changes some limits until the test ends. */
export function setLimits(values: Partial<Record<keyof typeof limits, number>>): void {
  const usual = { ...limits };
  Object.assign(limits, values);
  onTestFinished(() => void Object.assign(limits, usual));
}
