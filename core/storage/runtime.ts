import type { Activity } from "../base/activity.ts";
import type { Budget } from "../base/budget.ts";
import type { Logger } from "../base/logger.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Fleet } from "../cluster/fleet.ts";
import type { Site } from "../federation/site.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { ConnectContext, Connector } from "../ports/connector.ts";
import type { Host } from "../ports/host.ts";
import type { Log } from "../ports/log.ts";
import type { OpenStateCache } from "../ports/state-cache.ts";
import type { Store } from "../ports/store.ts";
import type { LiveTurns } from "../scheduler/live-turns.ts";
import type { BudgetedDownloads } from "../serving/budget/budgeted-downloads.ts";
import type { Database } from "../sql/database.ts";
import type { FileCache } from "./cache/file-cache.ts";
import type { MemoryBudget } from "./memory-budget.ts";
import type { FreshRecords } from "./source/fresh-records.ts";

/** An open project: its ports, and the caches that its process shares. */
export interface Runtime extends ConnectContext {
  readonly activity: Activity;
  readonly catalog: Catalog;
  readonly store: Store;
  readonly database: Pick<Database, "connect">;
  /** For views and requests. Jobs and the operator's own commands have neither. */
  readonly budget?: Budget | undefined;
  readonly downloads?: BudgetedDownloads | undefined;
  readonly memory: MemoryBudget;
  readonly liveTurns: LiveTurns;
  readonly files: FileCache;
  readonly host: Host;
  readonly logger: Logger;
  readonly openStateCache: OpenStateCache;
  /** If the config has one. */
  readonly site?: Site | undefined;
  /** If the config has an executor. */
  readonly fleet?: Fleet | undefined;
  /** The `log` that the config names, if it names one. */
  readonly log?: Connector<"log", Log> | undefined;
  /** Connects on first use, so that reading results needs no log. */
  logOf(stream: StreamSpec): Promise<Log>;
  freshOf(stream: StreamSpec): FreshRecords;
}
