import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { messageOf } from "../../core/base/errors.ts";
import { allTime } from "../../core/base/time/ranges.ts";
import type { JobSpec } from "../../core/builder/job.ts";
import { jobIn } from "../../core/catalog/job/read.ts";
import { type Snapshot, timeOf } from "../../core/catalog/snapshot.ts";
import { batchesBetween, coverageOf } from "../../core/catalog/stream/coverage.ts";
import { countErased } from "../../core/catalog/stream/erasures.ts";
import { streamIn } from "../../core/catalog/stream/read.ts";
import { stalenessOf } from "../../core/engine/staleness.ts";
import { statuses } from "../../core/engine/status.ts";
import { sourcesOf, streamsOf } from "../../core/operators/common/analysis/tree.ts";
import { sidesOf } from "../../core/serving/reports/join-sides.ts";
import { inspection } from "../../core/serving/reports/join-states.ts";
import { pendingMatches } from "../../core/serving/reports/join-summary.ts";
import { jobRejects } from "../../core/serving/reports/rejects-report.ts";
import type { FailureStatus } from "../../core/serving/reports/reports.ts";
import { jobReport, streamReport } from "../../core/serving/reports/status-report.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { OpenProject } from "../open-project.ts";
import type { Health } from "./health.ts";
import { httpLimits } from "./limits.ts";
import { ReadLag } from "./read-lag.ts";

/** How long a scrape waits for the counts that take a query. */
const countWaitMs = 2000;

let ofProcess: Registry | undefined;

/** Collected once, however many servers the process has. */
function processMetrics(): Registry {
  if (ofProcess) return ofProcess;
  ofProcess = new Registry();
  collectDefaultMetrics({ register: ofProcess, eventLoopMonitoringPrecision: 100 });
  return ofProcess;
}

function defineMetrics(registry: Registry) {
  const options = (name: string, help: string, labelNames: string[]) => ({
    name: `continuum_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const gauge = (name: string, help: string, ...labels: string[]): Gauge => new Gauge(options(name, help, labels));
  return {
    stuck: gauge("stuck", "How many things /healthz finds stuck."),
    views: gauge("views", "Live views in this process's memory."),
    streamLag: gauge("stream_lag_seconds", "The age of the newest on-time record that has been read.", "stream"),
    readLag: gauge(
      "stream_read_lag_seconds",
      "How long reading has been behind the log, or unable to ask it.",
      "stream",
    ),
    streamFailing: gauge("stream_failing_seconds", "How long reading or archiving has been failing.", "stream"),
    frontier: gauge("stream_frontier_timestamp_seconds", "The event time before which all has arrived.", "stream"),
    backlog: gauge("stream_backlog_offsets", "Offsets that have been noted and not yet read.", "stream"),
    holes: gauge("stream_holes", "Lost and skipped holes that have not been accepted.", "stream", "kind"),
    records: new Counter(options("stream_records_total", "Messages read.", ["stream", "outcome"])),
    dropped: new Counter(options("stream_dropped_total", "Messages left out for having an erased value.", ["stream"])),
    erasures: gauge("stream_unfinished_erasures", "Erasures that are under way, or were cut short.", "stream"),
    jobLag: gauge("job_lag_seconds", "How long ago the oldest record that the results lack was read.", "job_name"),
    ranges: gauge("job_status_ranges", "Ranges of a job's results that have each status.", "job_name", "status"),
    jobFailing: gauge("job_failing_seconds", "How long a job has been failing.", "job_name"),
    jobRejects: gauge("job_rejects", "Records and rows that a job could not compute.", "job_name"),
    pending: gauge("join_pending_records", "Records waiting for a partner.", "job_name", "join", "side", "reason"),
    sinkRows: gauge("sink_pending_rows", "Changes that a sink has yet to take.", "job_name", "sink"),
    sinkRejects: gauge("sink_rejected_rows", "Rows that a sink has refused, which are set aside.", "job_name", "sink"),
    sinkFailing: gauge("sink_failing_seconds", "How long a sink has been failing.", "job_name", "sink"),
    refreshes: new Histogram({
      ...options("refresh_duration_seconds", "Refreshes and ticks that this process made.", ["job_name"]),
      buckets: [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60],
    }),
  };
}

/** Nearly all are worked out from the catalog when asked, so every process of a project gives the same. */
export class Metrics {
  readonly #project: OpenProject;
  readonly #health: Health;
  readonly #registry = new Registry();
  readonly #all = defineMetrics(this.#registry);
  readonly #readLag = new ReadLag();
  readonly contentType = this.#registry.contentType;
  #counted: { at: number; readonly done: Promise<void> } | undefined;

  constructor(project: OpenProject, health: Health) {
    this.#project = project;
    this.#health = health;
    project.runtime.activity.refreshListeners.add(this.#onRefresh);
  }

  /** Views come and go, so they share one label. */
  readonly #onRefresh = (job: string, ms: number): void =>
    this.#all.refreshes.labels(job.startsWith("_") ? "_views" : job).observe(ms / 1000);

  async text(): Promise<string> {
    const { runtime, streams, jobs, views } = this.#project;
    const all = this.#all;
    await this.#count();
    all.stuck.set((await this.#health.problems()).length);
    all.views.set(views.inMemory);
    const snapshot = await runtime.catalog.snapshot();
    const now = runtime.clock.now();
    const secondsSince = (time: string | null): number => (time === null ? 0 : (now - Date.parse(time)) / 1000);
    const failingSeconds = (failures: readonly FailureStatus[]): number =>
      Math.max(0, ...failures.map(({ since }) => secondsSince(since)));
    all.records.reset();
    all.dropped.reset();
    for (const { name, ...stream } of streams.map((each) => streamReport(runtime, snapshot, each))) {
      if (stream.newest) all.streamLag.labels(name).set(secondsSince(stream.newest));
      all.readLag.labels(name).set(this.#readLag.seconds(name, streamIn(snapshot, name), stream.failures, now));
      all.streamFailing.labels(name).set(failingSeconds(stream.failures));
      if (stream.frontier) all.frontier.labels(name).set(Date.parse(stream.frontier) / 1000);
      all.backlog.labels(name).set(stream.unread);
      for (const kind of ["lost", "skipped"])
        all.holes.labels(name, kind).set(stream.holes.filter((hole) => hole.kind === kind).length);
      // A counter that falls is taken to have started again, so erased messages still count as read.
      const erased = countErased(snapshot, name);
      for (const outcome of ["accepted", "rejected", "tombstones"] as const)
        all.records.labels(name, outcome).inc(stream[outcome] + erased[outcome]);
      all.dropped.labels(name).inc(stream.erased?.dropped ?? 0);
      all.erasures.labels(name).set(stream.erased?.unfinished ?? 0);
    }
    for (const job of jobs) {
      const { name, ranges, sinks, failures } = jobReport(runtime, snapshot, job);
      all.jobFailing.labels(name).set(failingSeconds(failures));
      all.jobLag.labels(name).set(Math.max(now - waitingSince(snapshot, job), 0) / 1000);
      for (const status of statuses)
        all.ranges.labels(name, status).set(ranges.filter((range) => range.status === status).length);
      for (const sink of sinks) {
        all.sinkRows.labels(name, sink.name).set(sink.pending ?? 0);
        all.sinkRejects.labels(name, sink.name).set(sink.rejected);
        all.sinkFailing.labels(name, sink.name).set(secondsSince(sink.failingSince));
      }
    }
    return Registry.merge([this.#registry, processMetrics()]).metrics();
  }

  close(): void {
    this.#project.runtime.activity.refreshListeners.delete(this.#onRefresh);
  }

  /** What takes a query is counted now and then. A scrape waits only a little for it, and then gives the last count. */
  async #count(): Promise<void> {
    const { clock, logger } = this.#project.runtime;
    if (!this.#counted || clock.now() - this.#counted.at >= httpLimits.pendingEveryMs) {
      // While a count is under way its time is Infinity, so that no second one starts.
      const done = this.#project
        .task("counting for the metrics", undefined, (task) => this.#query(task))
        .catch((error: unknown) => logger.warn({}, `Pending matches were not counted. ${messageOf(error)}`))
        .then(() => void Object.assign(counted, { at: clock.now() }));
      const counted = { at: Infinity, done };
      this.#counted = counted;
    }
    const waited = new AbortController();
    await Promise.race([this.#counted.done, clock.sleep(countWaitMs, waited.signal)]);
    waited.abort();
  }

  async #query(task: StorageTask): Promise<void> {
    for (const job of this.#project.jobs) {
      this.#all.jobRejects.labels(job.name).set((await jobRejects(task, job, allTime, 0)).total);
      for (const side of job.joins.flatMap(sidesOf)) {
        const counts = await task.scoped(async () => pendingMatches(await inspection(task, job), side));
        for (const reason of ["gap", "unread", "stalled", "waiting"])
          this.#all.pending.labels(job.name, side.join, side.side, reason).set(counts.get(reason) ?? 0);
      }
    }
  }
}

/** When the oldest batch that a stale slice lacks was read, or Infinity. */
function waitingSince(snapshot: Snapshot, job: JobSpec): number {
  const streams = streamsOf(job.plan);
  const now = coverageOf(snapshot, sourcesOf(job.plan));
  const stamps = stalenessOf(snapshot, job.plan, jobIn(snapshot, job), now).flatMap(({ slice: { coverage }, stale }) =>
    coverage && stale.length > 0
      ? streams.flatMap(({ name }) =>
          batchesBetween(snapshot, name, coverage, now).map(({ readFrom }) => Math.max(readFrom, coverage.stamp)),
        )
      : [],
  );
  return timeOf(stamps.reduce((least, stamp) => Math.min(least, stamp), Infinity));
}
