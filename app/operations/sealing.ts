import { checkCanUnseal, sealByHand } from "../../core/admin/seal-by-hand.ts";
import { parseBounds, parseInstant } from "../../core/base/time/instant.ts";
import { allTime, since } from "../../core/base/time/ranges.ts";
import { jobIn } from "../../core/catalog/job/read.ts";
import { checkListing } from "../../core/engine/compare/compare-rows.ts";
import { readSealHistory } from "../../core/engine/seal/seal-history.ts";
import { unseal } from "../../core/engine/seal/unseal.ts";
import { OperatorState } from "../../core/operators/common/evaluation/operator-state.ts";
import { refreshDownstream } from "../../core/scheduler/run-once.ts";
import { adjustmentsReport } from "../../core/serving/reports/adjustments-report.ts";
import { checkLimit } from "../../core/serving/reports/query.ts";
import { sealsReport } from "../../core/serving/reports/seal-reports.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

export function sealing(project: OpenProject): Pick<Continuum, "seal" | "unseal" | "seals" | "adjustments"> {
  const { runtime } = project;
  const { catalog, clock } = runtime;
  return {
    seal: (named, options) =>
      project.task("sealing", options?.signal, async (task) => {
        const job = project.job(named);
        const { seals } = await sealByHand(runtime, task, job, parseInstant(options?.to, clock.now(), '"to"'));
        return sealsReport(await catalog.snapshot(), job, seals);
      }),

    async unseal(named, options) {
      const job = project.job(named);
      const { events, changed } = await project.task("unsealing", options?.signal, async (task) => {
        const from = parseInstant(options?.from, clock.now(), '"from"');
        checkCanUnseal(await catalog.snapshot(), job, project.jobs, from);
        return unseal(task, job, from);
      });
      const report = { ...sealsReport(await catalog.snapshot(), job, events), changed };
      await project.work(options.signal, (signal) => refreshDownstream(runtime, project, job, signal));
      return report;
    },

    seals: (named, { limit } = {}) =>
      project.task("listing seals", undefined, async (task) => {
        const job = project.job(named);
        checkLimit(limit);
        const snapshot = await task.snapshot();
        const first = limit === undefined ? allTime.from : (jobIn(snapshot, job).seal?.entries ?? 0) - limit;
        return sealsReport(snapshot, job, await readSealHistory(task, snapshot, job.name, since(Math.max(first, 0))));
      }),

    adjustments: (named, options = {}) =>
      project.task("finding adjustments", options.signal, async (task) => {
        checkListing(options);
        const operatorState = new OperatorState(runtime);
        task.defer(() => operatorState.close());
        return adjustmentsReport(task, project.job(named), operatorState, parseBounds(options, clock.now()), options);
      }),
  };
}
