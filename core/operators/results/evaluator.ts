import { during } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { Evaluator } from "../operator.ts";
import type { ResultsStep } from "./step.ts";

export const resultsEvaluator: Evaluator<ResultsStep> = {
  // A job keeps only its present rows, so these are the snapshot's, whatever the coverage. `rewrittenSince` tells
  // planning where the two can differ.
  async rows({ job, columns }, { evaluation: { task, snapshot, overlays }, times }) {
    const stored = await readResults(task, snapshot, { job: job.name, name: "rows", columns }, times);
    const overlay = overlays?.get(job.name);
    return overlay ? during(overlay(stored), times) : stored;
  },
  // It reads no step, and is given the job's changes as its one input.
  live: () => ({ retracts: true, push: async ([changes = []]) => changes }),
};
