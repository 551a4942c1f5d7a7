import type { Activity } from "../core/base/activity.ts";
import type { Logger } from "../core/base/logger.ts";
import type { Catalog } from "../core/catalog/catalog.ts";
import type { Fleet } from "../core/cluster/fleet.ts";
import type { Site } from "../core/federation/site.ts";
import type { StateSpace } from "../core/operators/common/state/state-space.ts";
import type { StreamSpec } from "../core/plan/stream-spec.ts";
import type { ConnectContext, Connector } from "../core/ports/connector.ts";
import type { Host } from "../core/ports/host.ts";
import type { Log } from "../core/ports/log.ts";
import type { OpenSpillFile } from "../core/ports/spill-file.ts";
import type { OpenStateCache } from "../core/ports/state-cache.ts";
import type { Store } from "../core/ports/store.ts";
import type { MaintenanceRounds } from "../core/scheduler/maintenance-rounds.ts";
import type { SavingContext } from "../core/scheduler/save-expiring.ts";
import type { Ticker } from "../core/scheduler/tick/ticker.ts";
import type { Database } from "../core/sql/database.ts";
import type { CacheCleaner } from "../core/storage/cache/cache-cleaner.ts";
import type { FileCache } from "../core/storage/cache/file-cache.ts";
import type { MemoryBudget } from "../core/storage/memory-budget.ts";
import type { HeldMessages } from "../core/storage/source/head/held-messages.ts";
import type { TaskRunner } from "../core/storage/tasks/task-runner.ts";

/**
 * The parts of an open project. Only `app` has them all: each part of core declares a context with just what it uses,
 * and this satisfies every one of those.
 */
export interface Runtime extends ConnectContext {
  readonly activity: Activity;
  readonly catalog: Catalog;
  readonly store: Store;
  readonly database: Pick<Database, "connect">;
  readonly tasks: TaskRunner;
  readonly memory: MemoryBudget;
  readonly ticker: Ticker;
  readonly maintenance: MaintenanceRounds;
  readonly heldMessages: HeldMessages;
  readonly stateSpace: StateSpace;
  readonly files: FileCache;
  readonly cleaner: CacheCleaner;
  readonly host: Host;
  readonly logger: Logger;
  readonly openStateCache: OpenStateCache;
  readonly openSpillFile: OpenSpillFile;
  readonly listedViews: SavingContext["listedViews"];
  /** If the config has one. */
  readonly site: Site | undefined;
  /** If the config has an executor. */
  readonly fleet: Fleet | undefined;
  /** The `log` that the config names, if it names one. */
  readonly log: Connector<"log", Log> | undefined;
  /** Does nothing unless the project was opened while its catalog was down. */
  connectCatalog(): Promise<unknown>;
  /** Connects on first use, so that reading results needs no log. */
  logOf(stream: StreamSpec): Promise<Log>;
}
