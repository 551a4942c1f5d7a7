import { join, resolve } from "node:path";
import { embeddedLog } from "../connectors/embedded-log/embedded-log.ts";
import { folder } from "../connectors/folder/folder.ts";
import { nodeHost } from "../connectors/node-host/node-host.ts";
import { httpTransport } from "../connectors/site/http-transport.ts";
import { openSpillFile } from "../connectors/sqlite/spill-file.ts";
import { sqlite } from "../connectors/sqlite/sqlite.ts";
import { openStateCache } from "../connectors/sqlite/state-cache.ts";
import { systemClock } from "../connectors/system-clock/system-clock.ts";
import { Activity } from "../core/base/activity.ts";
import { logCautions } from "../core/base/cautions.ts";
import type { Clock } from "../core/base/clock.ts";
import { ContinuumError, messageOf } from "../core/base/errors.ts";
import { fullDisk, isFullDisk } from "../core/base/full-disk.ts";
import type { Logger } from "../core/base/logger.ts";
import { Catalog } from "../core/catalog/catalog.ts";
import { Fleet } from "../core/cluster/fleet.ts";
import { Site } from "../core/federation/site.ts";
import { siteLog } from "../core/federation/site-log.ts";
import { StateSpace } from "../core/operators/common/state/state-space.ts";
import type { StreamSpec } from "../core/plan/stream-spec.ts";
import type { Connector } from "../core/ports/connector.ts";
import type { Host } from "../core/ports/host.ts";
import type { Log } from "../core/ports/log.ts";
import { MaintenanceRounds } from "../core/scheduler/maintenance-rounds.ts";
import { Ticker } from "../core/scheduler/tick/ticker.ts";
import { viewLister } from "../core/serving/views/listed-views.ts";
import { Database } from "../core/sql/database.ts";
import { CacheCleaner } from "../core/storage/cache/cache-cleaner.ts";
import { FileCache } from "../core/storage/cache/file-cache.ts";
import { MemoryBudget } from "../core/storage/memory-budget.ts";
import { FreshRecords } from "../core/storage/source/fresh-records.ts";
import { HeldMessages } from "../core/storage/source/head/held-messages.ts";
import { withKnownIds } from "../core/storage/source/known-topic.ts";
import { TaskRunner } from "../core/storage/tasks/task-runner.ts";
import type { Config, Settings } from "./config.ts";
import { LazyCatalog } from "./lazy-catalog.ts";
import { openFormat } from "./open-format.ts";
import { type ReachOptions, reachCatalog } from "./reach-catalog.ts";
import type { Runtime } from "./runtime.ts";
import { spoolThreadsFor } from "./spool-threads.ts";

export interface OpenOptions extends ReachOptions {
  /** The folder that relative paths start from. By default, the current one. */
  readonly root?: string | undefined;
  readonly clock?: Clock | undefined;
  /** Anything with pino's methods. By default, warnings and errors go to standard error. */
  readonly logger?: Logger | undefined;
}

const toStandardError = (_: object, message: string): void => console.error(`continuum: ${message}`);
const quietLogger: Logger = { debug() {}, info() {}, warn: toStandardError, error: toStandardError };

export interface OpenRuntime extends Runtime {
  readonly database: Database;
  close(): Promise<void>;
}

/** Connects to the catalog and the store, and opens DuckDB. If any step fails, it closes what it had opened. */
export async function openRuntime(
  config: Config,
  settings: Pick<Settings, "memoryBytes" | "cacheBytes"> &
    Partial<Pick<Settings, "jobs" | "streams" | "site" | "viewBudget">> & { readonly opensFormats?: false },
  options: OpenOptions,
  host: Host = nodeHost,
): Promise<OpenRuntime> {
  const root = resolve(options.root ?? ".");
  const context = {
    root,
    directory: resolve(root, config.directory ?? ".continuum"),
    clock: options.clock ?? systemClock,
  };
  const logger = options.logger ?? quietLogger;
  const { clock } = context;
  const opened: { close(): unknown }[] = [];
  const closeLater = <T extends { close(): unknown }>(resource: T): T => {
    opened.push(resource);
    return resource;
  };
  const close = async (): Promise<void> => {
    for (const resource of opened.splice(0).reverse()) await resource.close();
  };
  try {
    closeLater(logCautions(context.directory, logger));
    const catalogDatabase = closeLater(new LazyCatalog(() => (config.catalog ?? sqlite()).connect(context)));
    const catalog = closeLater(new Catalog(catalogDatabase, host.newId));
    for (const stream of settings.opensFormats === false ? [] : (settings.streams ?? []))
      closeLater(await openFormat(stream, root, catalog));
    await reachCatalog(catalog, { clock, logger }, options);
    const store = closeLater(await (config.store ?? folder()).connect(context));
    const cacheDirectory = join(context.directory, "cache");
    const files = closeLater(new FileCache(cacheDirectory, store, host, settings.cacheBytes));
    const cleaner = closeLater(new CacheCleaner({ catalog, clock, files, host, logger }, cacheDirectory));
    await cleaner.settled();
    const memory = new MemoryBudget(settings.memoryBytes);
    const spillDirectory = join(files.work, "spill");
    const openDatabase = (): Promise<Database> =>
      Database.open({ memoryBytes: memory.queryBytes, threads: config.threads, spillDirectory });
    const database = closeLater(await (host.backgroundThreads?.adopt(openDatabase) ?? openDatabase()));
    const spoolThreads = closeLater(spoolThreadsFor({ host, logger, memory }, config.threads));
    const sharedLog = config.log ?? embeddedLog();
    const logs = new Map<Connector<"log", Log>, Promise<Log>>();
    const remoteLogs = new Map<StreamSpec, Connector<"log", Log>>();
    const connectorOf = (stream: StreamSpec): Connector<"log", Log> => {
      const { site } = runtime;
      const { remote } = stream;
      if (!site || !remote) return stream.log ?? sharedLog;
      const connector = remoteLogs.get(stream) ?? { kind: "log", connect: async () => siteLog(site, stream, remote) };
      remoteLogs.set(stream, connector);
      return connector;
    };
    const logOf = (stream: StreamSpec): Promise<Log> => {
      const connector = connectorOf(stream);
      const log = logs.get(connector) ?? connector.connect(context).then(closeLater);
      logs.set(connector, log);
      log.catch(() => logs.delete(connector));
      return log.then((opened) => withKnownIds(opened, catalog, stream));
    };
    const heldMessages = new HeldMessages(memory.heldBytes);
    const fresh = new Map<StreamSpec, FreshRecords>();
    const freshOf = (stream: StreamSpec): FreshRecords => {
      const records = fresh.get(stream) ?? new FreshRecords(stream, fresh.size, heldMessages);
      fresh.set(stream, records);
      return records;
    };
    const activity = new Activity();
    const ticker = new Ticker({ catalog, clock });
    const runtime: { -readonly [Part in keyof OpenRuntime]: OpenRuntime[Part] } = {
      ...context,
      activity,
      catalog,
      store,
      files,
      cleaner,
      database,
      memory,
      ticker,
      maintenance: new MaintenanceRounds({ activity, catalog, clock }, ticker),
      heldMessages,
      stateSpace: new StateSpace({ clock, files, logger, openSpillFile }, { heapBytesMax: memory.stateBytes }),
      host,
      logger,
      openStateCache: (path) => openStateCache(path, memory.processWritesBytes),
      openSpillFile,
      log: config.log,
      connectCatalog: () => catalogDatabase.connected(),
      logOf,
      tasks: new TaskRunner({
        catalog,
        store,
        files,
        database,
        memory,
        host,
        clock,
        logger,
        spoolThreads,
        logOf,
        freshOf,
      }),
      listedViews: settings.viewBudget ? viewLister(settings.streams ?? [], settings.viewBudget) : () => [],
      fleet: undefined,
      site: undefined,
      close,
    };
    // The fleet and the site each need the runtime, so they are added to it last.
    const { executor } = config;
    const { jobs = [], streams = [], site } = settings;
    runtime.fleet = executor && closeLater(new Fleet(runtime, () => executor.connect(context), jobs, streams));
    runtime.site = site && new Site(runtime, site, httpTransport);
    return runtime;
  } catch (cause) {
    await close();
    options.signal?.throwIfAborted();
    if (cause instanceof ContinuumError) throw cause;
    if (isFullDisk(cause)) throw fullDisk(context.directory, cause);
    const remedy = 'Check that the folder can be written, or set "directory" in the config.';
    throw new ContinuumError("unavailable", {
      problem: `${context.directory} can't be opened: ${messageOf(cause)}.`,
      remedy,
      cause,
    });
  }
}
