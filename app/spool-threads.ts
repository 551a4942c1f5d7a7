import { availableParallelism } from "node:os";
import { join } from "node:path";
import { ThreadPool } from "../connectors/node-host/thread-pool.ts";
import { messageOf } from "../core/base/errors.ts";
import { limits } from "../core/base/limits.ts";
import type { Logger } from "../core/base/logger.ts";
import type { Host } from "../core/ports/host.ts";
import type { MemoryBudget } from "../core/storage/memory-budget.ts";
import type { GroupWork, WrittenGroup } from "../core/storage/source/spool/write-group.ts";
import { packageRoot } from "./own-package.ts";

/** As many threads as the config's `threads`, or else as the machine has cores and the memory allows. */
export function spoolThreadsFor(
  { host, logger, memory }: { readonly host: Host; readonly logger: Logger; readonly memory: MemoryBudget },
  threads: number | undefined,
): ThreadPool<GroupWork, WrittenGroup> {
  return new ThreadPool({
    script: join(packageRoot(), "dist/app/cli/spool-thread-main.js"),
    count: Math.min(threads ?? availableParallelism(), memory.spoolThreads, limits.spoolThreadsMax),
    backgroundThreads: host.backgroundThreads,
    onUnavailable: (cause) =>
      logger.warn(
        {},
        `No thread could be started to decode a backlog, so the main thread does it, more slowly: ${messageOf(cause)}. If this program is bundled, leave "continuum-pipeline" out of the bundle.`,
      ),
  });
}
