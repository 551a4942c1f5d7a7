import { withRetries } from "../../base/supervise.ts";
import { formatRange } from "../../base/time/instant.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import type { Counts } from "../../catalog/entries.ts";
import { unfinishedErasures } from "../../catalog/stream/erasures.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { checkColumnChange } from "../../storage/archive/column-change.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import type { EraseContext } from "./context.ts";
import { finishErasure } from "./erase.ts";
import { planResults } from "./erase-from-results.ts";
import { finishErasures, finishRecords, whileErasing } from "./finish-erasures.ts";
import { type GivenValues, givenValues, type Selection } from "./given-values.ts";
import { planRules } from "./plan-rules.ts";
import { type PlannedErasure, remember } from "./remember.ts";
import type { EraseReport, Removed } from "./reports.ts";
import { sumRemovals, survey } from "./survey.ts";
import { findUnlisted } from "./unlisted-objects.ts";
import { unreachedBy } from "./unreached.ts";

export interface EraseRequest extends Selection {
  readonly stream: StreamSpec;
  readonly sealed: boolean;
  /** Whether the project has other sites, or a stream from one. */
  readonly hasSite: boolean;
}

type Caller = Omit<EraseContext, "leases">;

/** Says what erasing would do, and changes nothing. */
export function previewErasure(caller: Caller, request: EraseRequest): Promise<EraseReport> {
  return withValues(caller, request, async (task, given) => (await plan(caller, task, request, given)).report);
}

/** Remembers the values, and takes their erasure to its end, with any earlier one that was cut short. */
export function eraseValues(caller: Caller, request: EraseRequest): Promise<EraseReport> {
  const { stream } = request;
  return whileErasing(caller, stream, async (erasing) => {
    // Otherwise this erasure would remove the earlier one's records, which would then have missed their times.
    await finishRecords(erasing, stream);
    const { report, begun, clean } = await withValues(erasing, request, async (task, given) => {
      const { planned, report } = await plan(erasing, task, request, given);
      return { report, begun: await remember(task, planned), clean: planned.survey.clean };
    });
    const { erasure, ...finished } = await finishErasure(erasing, stream, begun, clean);
    if (unfinishedErasures(erasing.context.catalog.latest, stream.name).length > 0)
      await finishErasures(erasing, stream);
    return { ...report, ...finished, dryRun: false, ...removedBy(erasure.removed, erasure.times, erasure.segments) };
  });
}

/** The values are read once, since they may come from a pipe. Their task has ended before anything is scrubbed. */
function withValues<T>(
  { context, signal }: Caller,
  request: EraseRequest,
  work: (task: StorageTask, given: GivenValues) => Promise<T>,
): Promise<T> {
  return context.tasks.run(signal, async (task) => {
    const given = await givenValues(task, request.stream, request);
    return withRetries(context, `searching "${request.stream.name}"`, signal, () => work(task, given));
  });
}

async function plan(
  { context, project, signal, onProgress }: Caller,
  task: StorageTask,
  { stream, sealed, hasSite }: EraseRequest,
  given: GivenValues,
): Promise<{ planned: PlannedErasure; report: EraseReport }> {
  // An erasure may archive, which must not turn records into rejects because of a slip in the config.
  await checkColumnChange(context, stream, signal);
  const snapshot = await task.snapshot();
  const onSearched = (done: number, total: number): void =>
    onProgress?.({ task: `Searching ${stream.name}`, done, total });
  const search = { task, snapshot, stream, onProgress: onSearched };
  const rules = await planRules(search, given, () => task.newId() + task.newId());
  const found = await survey(search, given, rules);
  const removal = sumRemovals([found.archived, found.read]);
  const { fields, texts, notes } = given;
  const { unread, unmatched, mentions } = found;
  const log = await task.logOf(stream);
  const { streams } = project;
  const { store } = context;
  const { unknown } = await findUnlisted(task, store, stream.name, []);
  return {
    planned: { ...rules, snapshot, stream: stream.name, survey: found, sealed },
    report: {
      stream: stream.name,
      dryRun: true,
      columns: fields.map(({ name }) => name),
      values: texts.rows,
      unmatched,
      ...removedBy(removal, removal.times, found.segments),
      unread: unread.accepted + unread.rejected + unread.tombstones,
      keys: rules.hashes.rows - texts.rows,
      ...planResults(snapshot, project.jobs, stream.name, removal.times, sealed),
      unreached: unreachedBy({ snapshot, stream, streams, log, store, unknown, hasSite, fields, mentions }),
      notes,
    },
  };
}

function removedBy({ accepted, rejected, tombstones }: Counts, times: Ranges, segments: number): Removed {
  return { records: accepted, rejects: rejected, tombstones, segments, times: times.map(formatRange) };
}
