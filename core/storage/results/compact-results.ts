import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import { hull, intersect, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Layer, TableName } from "../../catalog/entries.ts";
import { cutLayers, listLayer } from "../../catalog/jobs/layers.ts";
import type { Guard } from "../../catalog/leases.ts";
import { noteSchema, schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { TaskContext } from "../tasks/task-runner.ts";
import { layersOf, readResults } from "./read-results.ts";
import { storeLayer, writeResults } from "./write-results.ts";

export interface ResultCompaction {
  readonly table: TableName;
  /** Rows are rewritten with the columns that they have, so that none of an earlier version's are lost. */
  readonly schema: string;
  readonly times: Ranges;
}

/** The next range to rewrite as one base: patches past their budget, or a run of small or ragged bases. */
export function planResultCompaction(snapshot: Snapshot, job: string): ResultCompaction | undefined {
  const all = snapshot.all("layer", job);
  for (const key of new Set(all.map(({ table, schema }) => `${table} ${schema}`))) {
    const layers = all.filter(({ table, schema }) => key === `${table} ${schema}`);
    const [first] = layers;
    if (!first) continue;
    const others = all.filter((layer) => layer.table === first.table && layer.schema !== first.schema);
    const times = subtract(
      patchedTimes(layers) ?? crowdedTimes(layers) ?? [],
      union(...others.map(({ ranges }) => ranges)),
    );
    const inside = layers.filter(({ ranges }) => intersect(ranges, times).length > 0);
    if (inside.length > 1 || inside.some(({ kind }) => kind === "patch"))
      return { table: first.table, schema: first.schema, times };
  }
  return undefined;
}

function patchedTimes(layers: readonly Layer[]): Ranges | undefined {
  const patches = layers.filter(({ kind }) => kind === "patch");
  const isOver =
    patches.length > limits.patchesMax || patches.reduce((sum, { file }) => sum + file.bytes, 0) > limits.patchBytesMax;
  return isOver
    ? coarsenRanges(
        patches.flatMap(({ ranges }) => ranges),
        limits.predicateRangesMax,
      )
    : undefined;
}

function crowdedTimes(layers: readonly Layer[]): Ranges | undefined {
  const bases = layers
    .filter(({ kind }) => kind === "base")
    .sort((a, b) => (a.ranges[0]?.from ?? 0) - (b.ranges[0]?.from ?? 0));
  const ragged = bases.find(({ ranges }) => ranges.length > limits.layerRangesMax);
  if (ragged) return hull(ragged.ranges);
  let run: Layer[] = [];
  for (const base of bases) {
    run = base.rows < limits.layerRowsMax / 2 ? [...run, base] : [];
    if (run.length >= limits.compactionFanIn) return hull(union(...run.map(({ ranges }) => ranges)));
  }
  return undefined;
}

/** Changes no row, and so no revision: patches that are published meanwhile simply stay on top. */
export function compactResults(
  context: TaskContext,
  snapshot: Snapshot,
  job: string,
  { table: name, schema, times }: ResultCompaction,
  guard: Guard,
  signal?: AbortSignal,
): Promise<void> {
  return context.tasks.run(signal, async (task) => {
    const table = { job, name, columns: schemaIn(task.pin(snapshot), schema) };
    const written = await writeResults(
      task,
      table.columns,
      `(FROM ${await readResults(task, snapshot, table, times)} ORDER BY _time)`,
      "base",
    );
    const base = written && (await storeLayer(task, table, written, "base", times));
    await context.catalog.commit((draft) => {
      guard(draft);
      const folded = layersOf(snapshot, table, times).map((seen) => {
        const layer = draft.get("layer", seen.id, job);
        if (layer && subtract(intersect(seen.ranges, times), layer.ranges).length === 0) return layer;
        throw conflict(`Results of "${job}" were replaced while they were being folded.`);
      });
      cutLayers(draft, job, folded, times);
      noteSchema(draft, table.columns);
      if (base) listLayer(draft, job, base);
    });
  });
}
