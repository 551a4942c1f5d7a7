import { subtractOffsets } from "../../catalog/offsets.ts";
import { coveredOffsets } from "../../catalog/stream/coverage.ts";
import { signed } from "../../sql/changes.ts";
import { scan } from "../../storage/scan.ts";
import type { Evaluator } from "../operator.ts";
import type { ScanStep } from "./step.ts";
import { scanned } from "./step.ts";

export const scanEvaluator: Evaluator<ScanStep> = {
  rows(step, { evaluation: { task, snapshot }, times, at }) {
    return scan(task, snapshot, step.stream, scanned(step, times), coveredOffsets(at, step.stream.name));
  },

  async changes({ stream }, { increment: { task, snapshot, from, coverage }, times }) {
    const newOffsets = subtractOffsets(coveredOffsets(coverage, stream.name), coveredOffsets(from, stream.name));
    return { rows: signed(await scan(task, snapshot, stream, times, newOffsets), 1), mayRetract: false };
  },
};
