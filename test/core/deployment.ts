import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Clock, type Config, type Continuum, open, type QueryOptions } from "continuum-pipeline";
import { expect, onTestFinished } from "vitest";
import { systemClock } from "../../connectors/system-clock/system-clock.ts";
import type { Connector } from "../../core/ports/connector.ts";
import { hourOf, type Totals } from "./readings.ts";

export const eventually = <T>(look: () => T | Promise<T>) => expect.poll(look, { timeout: 60_000, interval: 40 });

/** A project's folder, which any number of configs open as separate processes would. It goes when the test ends. */
export class Deployment {
  readonly root = mkdtempSync(join(tmpdir(), "continuum-operations-"));
  readonly directory = join(this.root, ".continuum");
  readonly clock: Clock;
  /** Each line starts with its level. */
  readonly logged: string[] = [];
  readonly #opened: { close(): Promise<void> }[] = [];

  constructor(clock: Clock = systemClock) {
    this.clock = clock;
    onTestFinished(async () => {
      await this.closeAll();
      rmSync(this.root, { recursive: true, force: true });
    });
  }

  async open(config: Config): Promise<Continuum> {
    const at = (level: string) => (_: object, message: string) => void this.logged.push(`${level}: ${message}`);
    const logger = { debug() {}, info: at("info"), warn: at("warn"), error: at("error") };
    const app = await open({ threads: 1, ...config }, { root: this.root, clock: this.clock, logger });
    this.#opened.push(app);
    return app;
  }

  async connect<Port extends { close(): Promise<void> }>(connector: Connector<string, Port>): Promise<Port> {
    const port = await connector.connect(this);
    this.#opened.push(port);
    return port;
  }

  async closeAll(): Promise<void> {
    for (const opened of this.#opened.splice(0)) await opened.close();
  }

  get complaints(): string[] {
    return this.logged.filter((line) => !line.startsWith("info"));
  }

  /** The files under a part of the data folder. */
  files(part: string): string[] {
    const folder = join(this.directory, part);
    const found = existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
    return found.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  }

  remove(part: string): void {
    const names = readdirSync(this.directory).filter((name) => name.startsWith(part));
    expect(names).not.toEqual([]);
    for (const name of names) rmSync(join(this.directory, name), { recursive: true });
  }
}

/** Runs live for as long as `body` takes. A run that ends by itself fails the test. */
export async function live(app: Continuum, body: () => Promise<unknown>): Promise<void> {
  const stop = new AbortController();
  const running = app.run({ signal: stop.signal });
  try {
    await Promise.race([body(), running.then(() => Promise.reject(new Error("The run ended by itself.")))]);
  } finally {
    stop.abort();
    await running;
  }
}

export async function totals(app: Continuum, options?: QueryOptions): Promise<Totals> {
  const rows = await app.query("hourly", options);
  const byHour = Object.fromEntries(rows.map((row) => [hourOf(row.windowStart as Date), [row.readings, row.total]]));
  expect(Object.keys(byHour), "each window appears once").toHaveLength(rows.length);
  return byHour as Totals;
}

/** The status of each row of `hourly`, in time order. */
export async function statuses(app: Continuum): Promise<string> {
  return (await app.query("hourly")).map((row) => row._status).join(" ");
}

export async function streamStatus(app: Continuum) {
  const [first] = (await app.status()).streams;
  if (!first) throw new Error("The project has no stream.");
  return first;
}

export async function segments(app: Continuum) {
  return (await app.catalog("readings", { files: true })).files ?? [];
}
