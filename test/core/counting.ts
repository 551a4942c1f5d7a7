import { type Continuum, count, type Flow, job, stream, t, tumbling } from "continuum-pipeline";
import { expect } from "vitest";
import { ContinuumError } from "../../core/base/errors.ts";
import type { StreamOptions } from "../../core/plan/stream-spec.ts";
import type { CatalogDatabase } from "../../core/ports/catalog-database.ts";
import type { Log } from "../../core/ports/log.ts";
import { type ProjectOptions, testProject } from "./project.ts";

const columns = { at: t.timestamp(), k: t.string().nullable(), v: t.int().nullable() };
export type EventOptions = Partial<StreamOptions<typeof columns>>;

export function eventStream(name: string, options: EventOptions = {}) {
  return stream(name, { columns, time: "at", lateness: "0s", ...options });
}

export const second = (count: number): Date => new Date(count * 1000);
export const message = (at: number, k?: string, v?: number): string => JSON.stringify({ at: second(at), k, v });
export const fault = (): ContinuumError =>
  new ContinuumError("unavailable", { problem: "It is down.", remedy: "Wait." });
export const eventually = <T>(probe: () => Promise<T> | T) => expect.poll(probe, { timeout: 20_000, interval: 25 });

export function put(log: Log, topic: string, partition: number, times: readonly number[]): Promise<void> {
  return log.append(topic, [times.map((at) => ({ partition, value: message(at) }))]);
}

export function countPerTen<R>(flow: Flow<R>) {
  return flow.window(tumbling("10s")).aggregate(() => ({ n: count() }));
}

/** A stream with no lateness, and a job that counts it in windows of ten seconds. Times are in seconds. */
export async function counting(options: ProjectOptions & { readonly stream?: EventOptions } = {}) {
  const events = eventStream("events", options.stream);
  const counts = job("counts", countPerTen(events));
  const project = await testProject({ jobs: [counts], ...options });
  return {
    project,
    put: (partition: number, ...times: number[]) =>
      put(project.log, options.stream?.topic ?? "events", partition, times),
    /** The count and status of the window that starts at a time, such as "2 complete". */
    async window(start: number, app: Continuum = project.app): Promise<string | undefined> {
      const [row] = await app.query(counts, { from: second(start), to: second(start + 10) });
      return row && `${row.n} ${row._status}`;
    },
    times: async (): Promise<number[]> => (await project.app.query(events)).map(({ at }) => at.getTime() / 1000),
    keys: async (): Promise<unknown[]> => (await project.app.query(events)).map(({ k }) => k),
    holes: async () => (await project.app.catalog(events)).holes,
    segments: async (app: Continuum = project.app) => (await app.catalog(events, { files: true })).files ?? [],
  };
}

/** Lets a test see every state that the catalog passes through, as any reader might. */
export function afterEachCommit(look: () => Promise<unknown>) {
  return (real: CatalogDatabase): Partial<CatalogDatabase> => ({
    async commit(since, decide) {
      await real.commit(since, decide);
      await look();
    },
  });
}

/** A point at which the first caller waits until the test lets it go. */
export function pausePoint() {
  const point = { arrived: false, release: (): void => {} };
  const released = new Promise<void>((resolve) => {
    point.release = resolve;
  });
  return Object.assign(point, {
    pass(): Promise<void> {
      point.arrived = true;
      return released;
    },
  });
}
