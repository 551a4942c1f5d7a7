import { checkName } from "../base/check-options.ts";
import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { type Columns, type RowOf, t } from "../base/schema/column.ts";
import type { Schema } from "../base/schema/data-type.ts";
import type { Duration } from "../base/time/duration.ts";
import { Flow } from "../builder/flow.ts";
import { type Job, job } from "../builder/job.ts";
import { Stream, Table } from "../builder/stream.ts";
import { resultsStep } from "../operators/results/step.ts";
import type { ScanStep } from "../operators/scan/step.ts";
import { type StreamOptions, streamSpec } from "../plan/stream-spec.ts";
import { mirrorStep, type RemoteTableOptions } from "./remote-table.ts";

/** The columns that are wanted of an export, which may have more. */
export type RemoteOptions<C extends Columns, D extends Duration = Duration> = Pick<
  StreamOptions<C, D>,
  "columns" | "time" | "archive"
>;

export interface ExportName {
  /** Undefined for whichever site has it. */
  readonly site?: string | undefined;
  readonly name: string;
}

export function parseExportName(text: string): ExportName {
  const [first = "", second, ...rest] = String(text).split("/");
  if (rest.length > 0) throw invalid(`"${text}" has more than one "/".`, 'Write SITE/NAME, such as "west/departures".');
  return second === undefined
    ? { site: undefined, name: checkName(first, "export") }
    : { site: checkName(first, "site"), name: checkName(second, "export") };
}

export const exportText = ({ site, name }: ExportName): string => (site === undefined ? name : `${site}/${name}`);

/** What this site calls its copy of an export. */
export const localNameOf = (from: ExportName): string => exportText(from).replace("/", ".");

/** Another site's exported job, `SITE/NAME`, as a table. A job that reads it keeps a copy, as the job `SITE.NAME`. */
export function remote<C extends Columns>(name: string, options: RemoteTableOptions<C>): Table<RowOf<C>>;
/** Another site's export, `SITE/NAME`, as a stream. A job that reads it keeps a copy, as the stream `SITE.NAME`. */
export function remote<C extends Columns, D extends Duration = Duration>(
  name: string,
  options: RemoteOptions<C, D>,
): Stream<RowOf<C>>;
export function remote<C extends Columns>(
  name: string,
  options: RemoteOptions<C> | RemoteTableOptions<C>,
): Stream<RowOf<C>> {
  return sourceAt(parseExportName(name), options);
}

function sourceAt<C extends Columns>(
  from: ExportName,
  options: RemoteOptions<C> | RemoteTableOptions<C>,
): Stream<RowOf<C>> {
  return options && "key" in options ? remoteTable(from, options) : remoteStream(from, options);
}

function remoteTable<C extends Columns>(from: ExportName, options: RemoteTableOptions<C>): Table<RowOf<C>> {
  const step = mirrorStep(localNameOf(from), from, options);
  const { spec } = job(step.jobName, new Flow(() => step));
  return new Table(exportScan(from, step.columns, step.time).stream, () => resultsStep(spec));
}

function remoteStream<C extends Columns>(from: ExportName, options: RemoteOptions<C>): Stream<RowOf<C>> {
  const spec = streamSpec(localNameOf(from), {
    ...options,
    archive: { raw: false, ...options?.archive },
  });
  // The site's frontier is taken as it is, so nothing is concluded here from the times of records.
  return new Stream(
    Object.freeze({ ...spec, topic: exportText(from), remote: from, latenessMs: limits.durationMsMax }),
  );
}

/** The union of several sites' exports of one name. */
export function federated<C extends Columns, D extends Duration = Duration>(
  name: string,
  options: (RemoteOptions<C, D> | RemoteTableOptions<C>) & { readonly sites: readonly string[] },
): Flow<RowOf<C>> {
  const { sites = [], ...each } = options ?? {};
  const [first, ...others] = [...new Set(sites)].map((site) => sourceAt<C>(parseExportName(`${site}/${name}`), each));
  if (first) return first.union(...others);
  throw invalid(`Federated stream "${name}" has no sites.`, 'Name them in "sites".');
}

/** A scan of rows that no tier holds, for whoever evaluates the plan to supply. */
export function standIn(name: string, columns: Schema, time = ""): ScanStep {
  const spec = streamSpec("stand-in", { columns: { at: t.timestamp() }, time: "at" });
  return { kind: "scan", stream: { ...spec, name, columns, time }, columns };
}

/** A scan whose rows a query asks an export's site for. */
export function exportScan(from: ExportName, columns: Schema, time: string | undefined): ScanStep {
  const scan = standIn(localNameOf(from), columns, time);
  return { ...scan, stream: { ...scan.stream, topic: exportText(from), remote: from } };
}

/** The same as `job.results()`. */
export function resultsOf<R>(job: Job<R>): Flow<R> {
  return job.results();
}
