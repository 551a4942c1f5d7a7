import { intersect } from "../../base/time/ranges.ts";
import { coveredOffsets } from "../../catalog/stream/coverage.ts";
import { scan } from "../../storage/scan.ts";
import type { Evaluator } from "../operator.ts";
import type { ScanStep } from "./step.ts";
import { scanned } from "./step.ts";

export const scanEvaluator: Evaluator<ScanStep> = {
  rows(step, { evaluation: { task, snapshot, timesToRead }, times, at, keys }) {
    const { stream } = step;
    const wanted = timesToRead ? intersect(times, timesToRead(stream.name)) : times;
    return scan(task, snapshot, stream, scanned(step, wanted), coveredOffsets(at, stream.name), keys);
  },

  // A scan reads no step, and is given its stream's new records as its one input.
  live: ({ since }) => ({
    retracts: false,
    push: async ([records = []]) => (since === undefined ? records : records.filter(({ time }) => time >= since)),
  }),
};
