import type { Activity } from "./activity.ts";
import type { Clock } from "./clock.ts";
import { ContinuumError, isKind, messageOf, SupersededError } from "./errors.ts";
import { limits } from "./limits.ts";
import type { Logger } from "./logger.ts";
import type { Backoff } from "./retry.ts";
import { backoffMs, retry } from "./retry.ts";
import { formatDuration } from "./time/duration.ts";

/** What trying again takes: a clock to wait by, and places to say what is failing. */
export interface RetryContext {
  readonly activity: Activity;
  readonly clock: Clock;
  readonly logger: Logger;
}

const backoff: Backoff = { firstMs: limits.backoffMsMin, maxMs: limits.backoffMsMax };

/**
 * For work that must end: tries it again after a lost race or a transient fault, a bounded number of times. `doing`
 * names the work in the log and in `status`, such as `reading "orders"`.
 */
export async function withRetries<T>(
  { clock, logger, activity }: RetryContext,
  doing: string,
  signal: AbortSignal | undefined,
  work: () => Promise<T>,
  attemptsMax: number = limits.attemptsMax,
): Promise<T> {
  const raceDelayAfter = lostRaceDelays();
  let faults = 0;
  const result = await retry(work, {
    sleep: (ms) => clock.sleep(ms, signal),
    async delayAfter(error) {
      signal?.throwIfAborted();
      const raceDelayMs = raceDelayAfter(error);
      if (raceDelayMs !== undefined) return raceDelayMs;
      // An error with a name of its own, such as a message that is too wide, would only happen again.
      if (isKind(error, "unavailable") && error.name === "ContinuumError" && ++faults < attemptsMax) {
        logger.warn({ doing }, `Trying again ${doing}. ${error.problem}`);
        return backoffMs(backoff, faults);
      }
      if (!(error instanceof SupersededError)) await activity.observer?.failed(doing, messageOf(error), true);
      return undefined;
    },
  });
  await activity.observer?.worked(doing);
  return result;
}

/**
 * For a live run: calls `turn` over and over until stopped, outliving every fault and saying what it waits for. Only
 * two things end it early: a newer version of a job, and a wrong config that shows before any turn has worked.
 */
export async function supervise(
  context: RetryContext,
  doing: string,
  signal: AbortSignal,
  turn: () => Promise<void>,
): Promise<void> {
  try {
    for (let isFirst = true; !signal.aborted; isFirst = false) await takeTurn(context, doing, signal, turn, isFirst);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    context.activity.noteSuccess(doing);
  }
}

/** Has `supervise` keep trying after an error that would end the run. One job's or sink's fault must not stop the rest. */
export function rethrowAsTransient(error: unknown): never {
  throw isKind(error, "invalid") ? new ContinuumError("unavailable", error) : error;
}

/** Tries one turn until it works. */
async function takeTurn(
  { clock, logger, activity }: RetryContext,
  doing: string,
  signal: AbortSignal,
  turn: () => Promise<void>,
  isFirst: boolean,
): Promise<void> {
  const raceDelayAfter = lostRaceDelays();
  let faults = 0;
  await retry(() => (signal.aborted ? Promise.reject(signal.reason) : turn()), {
    sleep: (ms) => clock.sleep(ms, signal),
    async delayAfter(error) {
      if (signal.aborted || error instanceof SupersededError) return undefined;
      if (isFirst && isKind(error, "invalid")) {
        await activity.observer?.failed(doing, error.message, true);
        return undefined;
      }
      const raceDelayMs = raceDelayAfter(error);
      if (raceDelayMs !== undefined) return raceDelayMs;
      const delayMs = backoffMs(backoff, ++faults);
      activity.noteFailure(doing, messageOf(error), clock.now());
      logWait(logger, doing, error, delayMs);
      await activity.observer?.failed(doing, messageOf(error), false);
      return delayMs;
    },
  });
  if (faults > 0) logger.info({ doing }, `Back to ${doing}.`);
  activity.noteSuccess(doing);
  // A turn that was cut short is no sign that the work has recovered.
  if (!signal.aborted) await activity.observer?.worked(doing);
}

function logWait(logger: Logger, doing: string, error: unknown, delayMs: number): void {
  const isTransient = isKind(error, "unavailable") || isLostRace(error);
  // A bug is logged with its stack.
  const details =
    error instanceof ContinuumError && error.kind !== "bug" ? { doing, kind: error.kind } : { doing, err: error };
  const message = `Waiting ${formatDuration(delayMs)} before ${doing} again. ${messageOf(error)}`;
  if (isTransient) logger.warn(details, message);
  else logger.error(details, message);
}

function isLostRace(error: unknown): boolean {
  return isKind(error, "conflict") && !(error instanceof SupersededError);
}

/** The first lost race is tried again at once, and later ones after 3 ms, 8 ms, 15 ms and so on, up to a limit. */
function lostRaceDelays(): (error: unknown) => number | undefined {
  let races = 0;
  return (error) => (isLostRace(error) && ++races < limits.conflictsMax ? races * races - 1 : undefined);
}
