import { checkName } from "../base/check-options.ts";
import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { type Columns, type RowOf, t } from "../base/schema/column.ts";
import type { Schema } from "../base/schema/data-type.ts";
import type { Flow } from "../builder/flow.ts";
import type { Job } from "../builder/job.ts";
import { Stream } from "../builder/stream.ts";
import type { ScanStep } from "../operators/scan/step.ts";
import { type StreamOptions, streamSpec } from "../plan/stream-spec.ts";

/** The columns that are wanted of an export, which may have more. */
export type RemoteOptions<C extends Columns> = Pick<StreamOptions<C>, "columns" | "time" | "archive">;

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

/** Another site's export, `SITE/NAME`, as a stream. A job that reads it keeps a copy, as the stream `SITE.NAME`. */
export function remote<C extends Columns>(name: string, options: RemoteOptions<C>): Stream<RowOf<C>> {
  const from = parseExportName(name);
  const spec = streamSpec(exportText(from).replace("/", "."), {
    ...options,
    archive: { raw: false, ...options?.archive },
  });
  // The site's frontier is taken as it is, so nothing is concluded here from the times of records.
  return new Stream(
    Object.freeze({ ...spec, topic: exportText(from), remote: from, latenessMs: limits.durationMsMax }),
  );
}

/** The union of several sites' exports of one name. */
export function federated<C extends Columns>(
  name: string,
  options: RemoteOptions<C> & { readonly sites: readonly string[] },
): Flow<RowOf<C>> {
  const { sites = [], ...each } = options ?? {};
  const [first, ...others] = [...new Set(sites)].map((site) => remote(`${site}/${name}`, each));
  if (first) return first.union(...others);
  throw invalid(`Federated stream "${name}" has no sites.`, 'Name them in "sites".');
}

/** A scan of rows that no tier holds, for whoever evaluates the plan to supply. */
export function standIn(name: string, columns: Schema, time = ""): ScanStep {
  const spec = streamSpec("stand-in", { columns: { at: t.timestamp() }, time: "at" });
  return { kind: "scan", stream: { ...spec, name, columns, time }, columns };
}

/** The same as `job.results()`. */
export function resultsOf<R>(job: Job<R>): Flow<R> {
  return job.results();
}
