import { SupersededError } from "../engine/versions.ts";
import type { Runtime } from "../storage/runtime.ts";
import { ContinuumError, isKind, messageOf } from "./errors.ts";
import { limits } from "./limits.ts";
import { formatDuration } from "./time/duration.ts";

export function backoffMs(failures: number): number {
  return Math.min(limits.backoffMsMin * 2 ** (failures - 1), limits.backoffMsMax);
}

function isLostRace(error: unknown): boolean {
  return isKind(error, "conflict") && !(error instanceof SupersededError);
}

/** For work that must end: tries again after a lost race or a passing fault, a bounded number of times. */
export async function withRetries<T>(
  { clock, logger, activity }: Runtime,
  doing: string,
  signal: AbortSignal | undefined,
  work: () => Promise<T>,
  attemptsMax: number = limits.attemptsMax,
): Promise<T> {
  for (let conflicts = 0, failures = 0; ; ) {
    try {
      const result = await work();
      await activity.observer?.worked(doing);
      return result;
    } catch (error) {
      signal?.throwIfAborted();
      if (isLostRace(error) && ++conflicts < limits.conflictsMax) {
        await clock.sleep(conflicts * conflicts - 1, signal);
      } else if (isKind(error, "unavailable") && error.name === "ContinuumError" && ++failures < attemptsMax) {
        logger.warn({ doing }, `Trying again ${doing}. ${error.problem}`);
        await clock.sleep(backoffMs(failures), signal);
      } else {
        if (!(error instanceof SupersededError)) await activity.observer?.failed(doing, messageOf(error), true);
        throw error;
      }
    }
  }
}

/**
 * For a live run: takes turns until stopped, outliving every fault and saying what it waits for. Only a
 * wrong config that shows before any turn has worked, or a newer version of a job, ends it.
 */
export async function supervise(
  runtime: Runtime,
  doing: string,
  signal: AbortSignal,
  turn: () => Promise<void>,
): Promise<void> {
  await takeTurns(runtime, doing, signal, turn).finally(() => runtime.activity.noteSuccess(doing));
}

/** Has `repeat` keep trying after an error that would end the run. One job's or one sink's fault must not stop the rest. */
export function rethrowAsTransient(error: unknown): never {
  throw isKind(error, "invalid") ? new ContinuumError("unavailable", error) : error;
}

async function takeTurns(
  { clock, logger, activity }: Runtime,
  doing: string,
  signal: AbortSignal,
  turn: () => Promise<void>,
): Promise<void> {
  let hasWorked = false;
  for (let conflicts = 0, failures = 0; !signal.aborted; ) {
    try {
      await turn();
      if (failures > 0) logger.info({ doing }, `Back to ${doing}.`);
      activity.noteSuccess(doing);
      // A turn that was cut short shows nothing.
      if (!signal.aborted) await activity.observer?.worked(doing);
      [hasWorked, conflicts, failures] = [true, 0, 0];
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof SupersededError) throw error;
      if (isKind(error, "invalid") && !hasWorked) {
        await activity.observer?.failed(doing, error.message, true);
        throw error;
      }
      if (isLostRace(error) && ++conflicts < limits.conflictsMax) {
        await clock.sleep(conflicts * conflicts - 1, signal);
        continue;
      }
      activity.noteFailure(doing, messageOf(error), clock.now());
      const waitMs = backoffMs(++failures);
      const isPassing = isKind(error, "unavailable") || isLostRace(error);
      const details =
        error instanceof ContinuumError && error.kind !== "bug" ? { doing, kind: error.kind } : { doing, err: error };
      logger[isPassing ? "warn" : "error"](
        details,
        `Waiting ${formatDuration(waitMs)} before ${doing} again. ${messageOf(error)}`,
      );
      await activity.observer?.failed(doing, messageOf(error), false);
      await clock.sleep(waitMs, signal);
    }
  }
}
