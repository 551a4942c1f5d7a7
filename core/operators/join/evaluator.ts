import type { Evaluator } from "../operator.ts";
import { joinRows } from "./bulk.ts";
import { joinChanges } from "./incremental.ts";
import type { JoinStep } from "./step.ts";

export const joinEvaluator: Evaluator<JoinStep> = { rows: joinRows, changes: joinChanges };
