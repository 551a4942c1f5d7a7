import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Continuum, defineConfig, embeddedLog, folder, sqlite } from "continuum-pipeline";
import { onTestFinished } from "vitest";
import { settingsOf } from "../../app/config.ts";
import { checkedOperations } from "../../app/open.ts";
import { OpenProject } from "../../app/open-project.ts";
import { openRuntime } from "../../app/open-runtime.ts";
import { systemClock } from "../../connectors/system-clock/system-clock.ts";
import type { Clock } from "../../core/base/clock.ts";
import type { CatalogDatabase, CatalogEntry } from "../../core/ports/catalog-database.ts";
import type { Connector } from "../../core/ports/connector.ts";
import type { Log } from "../../core/ports/log.ts";
import type { Store } from "../../core/ports/store.ts";
import { live } from "./deployment.ts";
import { watchStates } from "./operator-states.ts";

/** Runs at the real pace, so that a live run needs no driving, from wherever a test sets it. */
export class SettableClock implements Clock {
  #shift = 0;
  readonly sleep = systemClock.sleep;

  now(): number {
    return Date.now() + this.#shift;
  }
  set(time: number): this {
    this.#shift = time - Date.now();
    return this;
  }
  skip(ms: number): void {
    this.#shift += ms;
  }
}

/** Given the real port, the methods to use in place of its own. */
type Faults<Port> = (real: Port) => Partial<Port>;
type Config = Parameters<typeof defineConfig>[0];

export interface ProjectOptions
  extends Pick<Config, "jobs" | "streams" | "executor" | "memory" | "threads" | "iceberg" | "http"> {
  readonly partitions?: number;
  readonly log?: Connector<"log", Log>;
  readonly store?: Connector<"store", Store>;
  readonly clock?: SettableClock;
  readonly faults?: { log?: Faults<Log>; store?: Faults<Store>; catalog?: Faults<CatalogDatabase> };
}

export function withFaults<Kind extends string, Port extends object>(
  connector: Connector<Kind, Port>,
  faults: Faults<Port> | undefined,
): Connector<Kind, Port> {
  return {
    kind: connector.kind,
    async connect(context) {
      const real = await connector.connect(context);
      const replaced = faults?.(real) ?? {};
      return new Proxy(real, {
        get(_, name) {
          const member = Reflect.get(replaced, name) ?? Reflect.get(real, name);
          return typeof member === "function" ? member.bind(real) : member;
        },
      });
    },
  };
}

/** A catalog that shows each commit's entries to `see` before it writes them. */
export function watchingCommits(see: (entries: readonly CatalogEntry[]) => void): Faults<CatalogDatabase> {
  return (real) => ({
    commit(since, decide, above) {
      const watched: typeof decide = (changes, stamp) => {
        const entries = decide(changes, stamp);
        see(entries);
        return entries;
      };
      return real.commit(since, watched, above);
    },
  });
}

/** A project in a scratch folder, with a log connection of its own that no fault touches. */
export class Project {
  readonly root = mkdtempSync(join(tmpdir(), "continuum-"));
  readonly directory = join(this.root, ".continuum");
  readonly clock: SettableClock;
  /** Everything logged as a warning or an error. */
  readonly warnings: string[] = [];
  readonly #options: ProjectOptions;
  readonly #log: Connector<"log", Log>;
  readonly #opened = new Map<Continuum, OpenProject>();
  log!: Log;
  app!: Continuum;

  private constructor(options: ProjectOptions) {
    this.#options = options;
    this.#log = options.log ?? embeddedLog({ partitions: options.partitions ?? 1 });
    this.clock = options.clock ?? new SettableClock().set(Date.parse("2026-06-01T00:00:00Z"));
  }

  static async open(options: ProjectOptions): Promise<Project> {
    const project = new Project(options);
    project.log = await project.#log.connect(project);
    try {
      project.app = await project.another(options);
    } catch (error) {
      await project.close();
      throw error;
    }
    return project;
  }

  /** The same project, as a second process would open it: with no faults, unless it is given some. */
  async another(changes: ProjectOptions = {}): Promise<Continuum> {
    const {
      jobs = [],
      streams = [],
      store = folder(),
      executor,
      memory,
      threads,
      iceberg,
      http,
      faults,
    } = { ...this.#options, faults: undefined, ...changes };
    const config = defineConfig({
      jobs,
      streams,
      executor,
      memory,
      threads,
      iceberg,
      http,
      log: withFaults(this.#log, faults?.log),
      store: withFaults(store, faults?.store),
      catalog: withFaults(sqlite(), faults?.catalog),
    });
    const note = (details: object, message: string): void =>
      void this.warnings.push(`${message} ${JSON.stringify(details)}`);
    const logger = { debug() {}, info() {}, warn: note, error: note };
    const settings = settingsOf(config);
    const runtime = await openRuntime(config, settings, { root: this.root, clock: this.clock, logger });
    watchStates(runtime.stateSpace);
    const internals = new OpenProject(runtime, settings);
    const app = await checkedOperations(internals);
    this.#opened.set(app, internals);
    return app;
  }

  /** What is behind `app`. */
  get internals(): OpenProject {
    return this.#opened.get(this.app) as OpenProject;
  }

  async reopen({ loseCache = false } = {}): Promise<void> {
    await this.app.close();
    if (loseCache) rmSync(join(this.directory, "cache"), { recursive: true, force: true });
    this.app = await this.another(this.#options);
  }

  run(): Promise<void> {
    return this.app.run({ once: true });
  }

  /** Runs live for as long as `body` takes. */
  live(body: () => Promise<unknown>, app = this.app): Promise<void> {
    return live(app, body);
  }

  /** Ends every process, and leaves the data. */
  async closeAll(): Promise<void> {
    for (const app of this.#opened.keys()) await app.close();
  }

  async close(): Promise<void> {
    await this.closeAll();
    await this.log.close();
    rmSync(this.root, { recursive: true, force: true });
  }
}

/** A project that is removed when the test ends. */
export async function testProject(options: ProjectOptions): Promise<Project> {
  const project = await Project.open(options);
  onTestFinished(() => project.close());
  return project;
}

/** A row without its `_id` and `_status`. */
export function columnsOnly<R extends object>(row: R): Record<string, unknown> {
  return Object.fromEntries(Object.entries(row).filter(([name]) => !name.startsWith("_")));
}
