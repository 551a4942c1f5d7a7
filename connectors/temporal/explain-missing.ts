import { invalid } from "../../core/base/errors.ts";
import { codeOf } from "../folder/disk-error.ts";

/** Temporal's packages are optional, so a failure to import them becomes an error that says how to install them. */
export function explainMissing(error: unknown): never {
  if (!/MODULE_NOT_FOUND/.test(codeOf(error))) throw error;
  throw invalid(
    "temporal() needs Temporal's packages, and they are not installed.",
    "Run: npm install @temporalio/activity @temporalio/client @temporalio/worker @temporalio/workflow",
  );
}
