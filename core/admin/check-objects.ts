import { rmSync } from "node:fs";
import { Semaphore } from "async-mutex";
import { settleAll } from "../base/concurrency.ts";
import { isKind } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { allTime, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { InlineFile, Layer, Segment, StoredFile } from "../catalog/entries.ts";
import { isPage } from "../catalog/index/pages.ts";
import { isGivenTable } from "../catalog/job/given-table.ts";
import { layersIn } from "../catalog/job/layers.ts";
import { isStored } from "../catalog/objects.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { erasedValuesOf } from "../catalog/stream/erased-values.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Project } from "../scheduler/run.ts";
import type { ArchiveContext } from "../storage/archive/archive.ts";
import { rearchive, rebuildFromRaw, replaceRaw } from "../storage/archive/repair-segment.ts";
import { checksumsOfBytes } from "../storage/cache/checksums.ts";
import type { FileCache } from "../storage/cache/file-cache.ts";
import { inlineDamage } from "../storage/cache/inline-file.ts";
import type { SqlTask } from "../storage/tasks/task.ts";
import { type Finding, repairCommand } from "./finding.ts";
import { forgettingGivenRows } from "./repair-given-rows.ts";
import { recomputeResults } from "./repair-results.ts";
import type { VerifyContext } from "./verify.ts";

/** What is wrong with a file, if anything is. */
type ProblemOf = (file: StoredFile | InlineFile | undefined) => Promise<string | undefined>;

/** Checks every listed file but pages against its hash. The cache is never asked, since it could hide a lost object. */
export async function checkObjects(
  context: VerifyContext,
  task: SqlTask,
  snapshot: Snapshot,
  { streams, jobs }: Project,
  onFetched: () => void,
): Promise<Finding[]> {
  const onDisk = new Semaphore(limits.transfersAtOnceMax);
  const problemOf: ProblemOf = async (file) =>
    isStored(file)
      ? onDisk.runExclusive(() => storedProblem(context.files, task.signal, file).finally(onFetched))
      : file && inlineProblem(file);

  const segments = snapshot.ids("stream").flatMap((name) => {
    const stream = streams.find((candidate) => candidate.name === name);
    return snapshot.all("segment", name).map((segment) => checkSegment(context, name, stream, segment, problemOf));
  });
  const results = snapshot.ids("job").flatMap((source) => {
    const job = jobs.find(({ name }) => name === source);
    const layers = layersIn(snapshot, source).filter((layer) => !isPage(layer));
    const compacted = snapshot.all("changelog", source).filter(({ ranges }) => ranges.length === 0);
    const sinkFiles = [...compacted, ...snapshot.all("outbox", source), ...snapshot.all("sinkRejects", source)];
    return [
      ...layers.map((layer) => checkLayer(context, source, job, layer, problemOf)),
      ...sinkFiles.map(({ file }) => checkSinkFile(source, file, problemOf)),
    ];
  });
  const erased = snapshot.ids("erasedValues").map((name) => checkHashes(snapshot, name, problemOf));
  return (await settleAll([...segments, ...results, ...erased])).flat();
}

async function checkHashes(snapshot: Snapshot, source: string, problemOf: ProblemOf): Promise<Finding[]> {
  const problem = await problemOf(erasedValuesOf(snapshot, source)?.file);
  if (problem === undefined) return [];
  const remedy =
    "It says which values are erased. Put it back. Or delete it, restore an empty catalog with no backup, and erase them again.";
  return [{ kind: "object", source, problem, remedy, unreadable: [allTime] }];
}

export const notInConfig = `Put the object back, or run ${repairCommand} with a config that has what it belongs to.`;

async function checkLayer(
  context: VerifyContext,
  source: string,
  job: JobSpec | undefined,
  layer: Layer,
  problemOf: ProblemOf,
): Promise<Finding[]> {
  const problem = await problemOf(layer.file);
  if (problem === undefined) return [];
  // The saved calls of a `process` step are its state, on which the results at all times depend.
  const isState = layer.table.startsWith("calls");
  const how = isGivenTable(layer.table) ? forgettingGivenRows : "to compute its results again";
  return [
    {
      kind: "object",
      source,
      problem,
      remedy: job ? `Put the object back, or run ${repairCommand} ${how}.` : notInConfig,
      unreadable: isState ? [allTime] : layer.ranges,
      repair: job && ((signal) => recomputeResults(context, job, isState ? [] : layer.ranges, layer, signal)),
    },
  ];
}

async function checkSinkFile(
  source: string,
  file: StoredFile | InlineFile | undefined,
  problemOf: ProblemOf,
): Promise<Finding[]> {
  const problem = await problemOf(file);
  if (problem === undefined) return [];
  const remedy =
    "It holds changes that a sink has yet to take. Put it back, or run once without the job's sinks and then add them again.";
  return [{ kind: "object", source, problem, remedy, unreadable: [] }];
}

async function checkSegment(
  context: ArchiveContext,
  source: string,
  stream: StreamSpec | undefined,
  segment: Segment,
  problemOf: ProblemOf,
): Promise<Finding[]> {
  const [typed, raw] = await settleAll([problemOf(segment.file), problemOf(segment.raw)]);
  if (typed === undefined && raw === undefined) return [];
  const { mend, how } = segmentRepair(segment, { typed: typed !== undefined, raw: raw !== undefined });
  return [
    {
      kind: "object",
      source,
      problem: [typed, raw].filter(Boolean).join(" "),
      remedy: stream ? `Put the object back, or run ${repairCommand} ${how}.` : notInConfig,
      unreadable: typed === undefined ? [] : union(segment.times),
      repair: stream && ((signal) => mend(context, stream, segment, signal)),
    },
  ];
}

/** Chooses a repair by which of a segment's two files are damaged. `how` ends the sentence of the remedy. */
function segmentRepair(segment: Segment, damaged: { readonly typed: boolean; readonly raw: boolean }) {
  if (!damaged.typed)
    return { mend: replaceRaw, how: "to take its messages from the log, or else to go on without them" };
  if (!damaged.raw && segment.lossless) return { mend: rebuildFromRaw, how: "to make it again from its raw sibling" };
  return { mend: rearchive, how: "to archive its offsets again; any that the log has dropped are then lost" };
}

export async function storedProblem(
  files: FileCache,
  signal: AbortSignal | undefined,
  file: StoredFile,
): Promise<string | undefined> {
  signal?.throwIfAborted();
  const path = files.newPath();
  try {
    await files.download(file, path);
    return undefined;
  } catch (error) {
    if (isKind(error, "damaged")) return error.problem;
    throw error;
  } finally {
    rmSync(path, { force: true });
  }
}

function inlineProblem({ base64, hash }: InlineFile): string | undefined {
  return checksumsOfBytes(Buffer.from(base64, "base64")).hash === hash ? undefined : inlineDamage;
}
