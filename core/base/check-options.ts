import type { z } from "zod";
import { ContinuumError, invalid } from "./errors.ts";
import { limits } from "./limits.ts";

/** Names go into object keys, paths and row ids, so they keep to characters that mean nothing there. */
export function checkName(name: string, what: string): string {
  if (typeof name === "string" && /^[A-Za-z0-9][\w.-]*$/.test(name) && name.length <= limits.nameLengthMax) return name;
  throw invalid(
    `${JSON.stringify(name)} can't name a ${what}.`,
    `Use up to ${limits.nameLengthMax} letters, digits, "_", "-" and ".", beginning with a letter or digit.`,
  );
}

/** Runs `build`, and says where in the user's code its error belongs. */
export function within<T>(place: string, build: () => T): T {
  try {
    return build();
  } catch (error) {
    throw placed(place, error);
  }
}

/** One of our errors with its place in the user's code before it. Any other is left as it is. */
export function placed(place: string, error: unknown): unknown {
  if (!(error instanceof ContinuumError)) return error;
  return new ContinuumError(error.kind, { problem: `${place}: ${error.problem}`, remedy: error.remedy, cause: error });
}

/** A misspelt option is refused, since ignoring it would quietly change what the user asked for. */
export function checkOptions(shape: z.ZodObject, options: unknown): void {
  const [issue] = shape.safeParse(options).error?.issues ?? [];
  if (!issue) return;
  const path = issue.path.length > 0 ? `Option "${issue.path.join(".")}": ` : "";
  throw invalid(`${path}${issue.message}.`, `The options are: ${Object.keys(shape.shape).join(", ")}.`);
}
