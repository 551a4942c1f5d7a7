import { during, names } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { Evaluator } from "../operator.ts";
import { isForReaders, ledgerTable } from "./ledger.ts";
import type { ResultsStep } from "./step.ts";

export const resultsEvaluator: Evaluator<ResultsStep> = {
  // A job keeps only its present rows, so these are the snapshot's, whatever the coverage. `rewrittenSince` tells
  // planning where the two can differ.
  async rows({ job, columns, adjustments }, { evaluation: { task, snapshot, overlays }, times }) {
    if (adjustments) {
      const { sign, cause, ...own } = columns;
      const lines = await readResults(task, snapshot, ledgerTable(job), times);
      return `(SELECT ${[...names(own), "_sign AS sign", "_cause AS cause", "_time", "_id"]} FROM ${lines} WHERE ${isForReaders})`;
    }
    const stored = await readResults(task, snapshot, { job: job.name, name: "rows", columns }, times);
    const overlay = overlays?.get(job.name);
    return overlay ? during(overlay(stored), times) : stored;
  },
  // It reads no step, and is given the changes of the job's rows as its one input. Only refreshes book adjustments.
  live: ({ adjustments }) => ({ retracts: true, push: async ([changes = []]) => (adjustments ? [] : changes) }),
};
