import { resultCodeOf } from "../connectors/sqlite/sqlite-error.ts";
import type { Clock } from "../core/base/clock.ts";
import { type ContinuumError, isKind } from "../core/base/errors.ts";
import { isFullDisk } from "../core/base/full-disk.ts";
import { limits } from "../core/base/limits.ts";
import type { Logger } from "../core/base/logger.ts";
import { type Backoff, backoffMs, retry } from "../core/base/retry.ts";
import { unlessAborted } from "../core/base/unless-aborted.ts";
import type { Catalog } from "../core/catalog/catalog.ts";

export interface ReachOptions {
  /**
   * By default, a catalog that is down is tried five times, and then `open` fails. With `false` the project opens all
   * the same, as it does when its log is down, and a live `run` waits for the catalog. Wrong settings fail either way.
   */
  readonly requireCatalog?: boolean | undefined;
  /** Stops the wait for the catalog. It has no effect once the project is open. */
  readonly signal?: AbortSignal | undefined;
}

const doing = "opening the catalog";
const backoff: Backoff = { firstMs: limits.backoffMsMin, maxMs: limits.backoffMsMax };

/** Reads the catalog for the first time, so that wrong settings show as the project opens. */
export async function reachCatalog(
  catalog: Catalog,
  { clock, logger }: { readonly clock: Clock; readonly logger: Logger },
  { requireCatalog = true, signal }: ReachOptions,
): Promise<void> {
  const read = async (): Promise<void> => {
    signal?.throwIfAborted();
    await unlessAborted(catalog.snapshot(), signal);
  };
  try {
    await retry(read, {
      sleep: (ms) => clock.sleep(ms, signal),
      delayAfter(error, failures) {
        if (signal?.aborted || !isDown(error) || !requireCatalog || failures >= limits.attemptsMax) return undefined;
        logger.warn({ doing }, `Trying again ${doing}. ${error.problem}`);
        return backoffMs(backoff, failures);
      },
    });
  } catch (error) {
    signal?.throwIfAborted();
    if (requireCatalog || !isDown(error)) throw error;
    logger.warn({ doing }, `The catalog is down, and will be tried again when it is needed. ${error.message}`);
  }
}

/** A full disk or a faulty SQLite file won't mend by itself, and SQLite has already waited for its lock. */
function isDown(error: unknown): error is ContinuumError {
  return isKind(error, "unavailable") && !isFullDisk(error.cause) && resultCodeOf(error.cause) === undefined;
}
