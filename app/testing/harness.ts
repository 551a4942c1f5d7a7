import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { InputRow } from "../../core/base/schema/column.ts";
import type { CheckedDuration } from "../../core/base/time/checked-duration.ts";
import type { Duration } from "../../core/base/time/duration.ts";
import type { Instant } from "../../core/base/time/instant.ts";
import type { Job } from "../../core/builder/job.ts";
import type { Stream } from "../../core/builder/stream.ts";
import type { ResultRow } from "../../core/ports/sink.ts";
import { type Config, settingsOf } from "../config.ts";
import type { AppendOptions, Continuum, Named, QueryOptions } from "../continuum.ts";
import { checkedOperations } from "../open.ts";
import { OpenProject } from "../open-project.ts";
import { openRuntime } from "../open-runtime.ts";
import { VirtualClock } from "./virtual-clock.ts";

export interface HarnessOptions {
  /** Where the virtual clock starts. By default, the real time. */
  readonly now?: Instant;
  /** Deliver to the jobs' sinks, for real. By default only effects are called. */
  readonly sinks?: boolean;
}

/** The real engine on embedded tiers in a temporary folder. Each step here catches up before it returns. */
export interface Harness extends Continuum {
  readonly clock: VirtualClock;
  /** Appends rows, whatever the stream's format, and catches up. */
  send<R>(stream: Stream<R>, rows: Iterable<NoInfer<InputRow<R>>>, options?: AppendOptions): Promise<void>;
  /** Moves the clock, and catches up. */
  tick<D extends Duration>(duration: CheckedDuration<D>): Promise<void>;
  /** Declares that some streams, by default all, have everything before a time, and catches up. */
  settle(to: Instant, streams?: readonly Named[]): Promise<void>;
  /** A job's rows without `_id`, ready to compare. */
  rows<R>(job: Job<R>, options?: QueryOptions): Promise<Omit<ResultRow<R>, "_id">[]>;
}

/** Opens a config's jobs for a test. Whatever log, store and catalog the config names are left alone. */
export async function harness<D extends Duration = Duration>(
  config: Config<D>,
  options: HarnessOptions = {},
): Promise<Harness> {
  const settings = settingsOf(config);
  const root = await mkdtemp(join(tmpdir(), "continuum-test-"));
  const clock = new VirtualClock(options.now);
  // Rows reach the embedded log as JSON, so no format needs its registry or its files.
  const local = { ...settings, site: undefined, opensFormats: false } as const;
  const runtime = await openRuntime({ threads: config.threads }, local, { root, clock });
  const jobs = settings.jobs.map((job) => ({
    ...job,
    sinks: job.sinks.filter((sink) => options.sinks || sink.inTests),
  }));
  const logOf: typeof runtime.logOf = (stream) => runtime.logOf({ ...stream, log: undefined });
  const embedded = { ...runtime, log: config.log, logOf, tasks: runtime.tasks.with({ logOf }) };
  const project = new OpenProject(embedded, { ...settings, jobs });
  project.ticksFirst = true;
  const continuum = await checkedOperations(project).catch(async (error: unknown) => {
    await rm(root, { recursive: true, force: true });
    throw error;
  });
  const catchUp = (): Promise<void> => continuum.run({ once: true });
  return {
    ...continuum,
    clock,
    async send(stream, rows, routing) {
      await continuum.append(stream, rows, routing);
      await catchUp();
    },
    async tick(duration) {
      clock.advance(duration);
      await catchUp();
    },
    async settle(to, streams = settings.streams) {
      for (const stream of streams) await continuum.advance(stream, to);
      await catchUp();
    },
    rows: async (job, range) => (await continuum.query(job, range)).map(({ _id, ...row }) => row),
    async close() {
      await continuum.close();
      await rm(root, { recursive: true, force: true });
    },
  };
}
