import type { Logger } from "../base/logger.ts";
import { formatInstant, formatRange } from "../base/time/instant.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/job/read.ts";
import { sealedTo } from "../catalog/job/seal.ts";
import { type Guard, isFenced } from "../catalog/leases.ts";
import { timeOf } from "../catalog/snapshot.ts";
import { boundaryAtOrBefore, type Obstacle, planSeal, timeDueForSealing } from "../engine/seal/plan-seal.ts";
import { seal } from "../engine/seal/seal.ts";
import type { Host } from "../ports/host.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";

interface SealingContext extends TaskContext {
  readonly host: Host;
  readonly logger: Logger;
}

/** Carries out a job's `seal` option, for the process that has the job's lease. */
export class AutomaticSeals {
  readonly #context: SealingContext;
  readonly #job: JobSpec;
  /** The seal that is being waited for, and the stamp at which it fell due. */
  #due: { readonly to: number; readonly asOf: number } | undefined;
  /** The start of the times that it last warned of. */
  #warnedOf: number | undefined;

  constructor(context: SealingContext, job: JobSpec) {
    this.#context = context;
    this.#job = job;
  }

  /** Seals as much as is due and complete. It must not run beside a refresh of the job, which it would make conflict. */
  async sealWhatIsDue(guard: Guard, signal: AbortSignal): Promise<void> {
    const { catalog, tasks, host, logger } = this.#context;
    const job = this.#job;
    const snapshot = catalog.latest;
    const entry = jobIn(snapshot, job);
    const afterMs = job.sealAfterMs;
    if (afterMs === undefined || entry.seal?.isPaused || isFenced(entry, host, timeOf(snapshot.stamp))) return;

    const openFrom = Math.max(sealedTo(entry), entry.keptFrom);
    if (!this.#due || this.#due.to <= openFrom)
      this.#due = { to: timeDueForSealing(snapshot, job, afterMs), asOf: snapshot.stamp };
    const due = this.#due;
    const [obstacle] = planSeal(snapshot, job, due.to, due.asOf).obstacles;
    if (obstacle) this.#warnIfLasting(obstacle);
    const to = obstacle ? boundaryAtOrBefore(job, afterMs, obstacle.times.from) : due.to;
    if (to <= openFrom) return;

    const { seals } = await tasks.run(signal, (task) => seal(task, job, { to, asOf: due.asOf, guard }));
    const rows = seals.reduce((sum, each) => sum + each.rows, 0);
    if (rows > 0) logger.info({ job: job.name, rows }, `Sealed the rows of "${job.name}" up to ${formatInstant(to)}.`);
  }

  /** The other statuses pass by themselves. */
  #warnIfLasting({ status, times }: Obstacle): void {
    if ((status !== "gap" && status !== "outdated") || this.#warnedOf === times.from) return;
    this.#warnedOf = times.from;
    const { name } = this.#job;
    const { from, to } = formatRange(times);
    this.#context.logger.warn(
      { job: name, from, to },
      `Job "${name}" can't be sealed past ${from}, since it is ${status === "gap" ? "a gap" : status} there. "continuum status" says what would release it.`,
    );
  }
}
