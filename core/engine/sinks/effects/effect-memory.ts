import { limits } from "../../../base/limits.ts";
import { timesOfRows } from "../../../base/live/signed-rows.ts";
import { allTime, union, widen } from "../../../base/time/ranges.ts";
import type { Layer } from "../../../catalog/entries.ts";
import { listLayer } from "../../../catalog/job/layers.ts";
import { memoryOf, noteGivenWrites } from "../../../catalog/job/sinks.ts";
import { noteSchema } from "../../../catalog/schemas.ts";
import type { Draft, Snapshot } from "../../../catalog/snapshot.ts";
import { relationOfRows } from "../../../operators/common/live/through-sql.ts";
import { encodePatch, listPatch } from "../../../storage/results/changelog.ts";
import { layersOf, type ResultTable, readResults } from "../../../storage/results/read-results.ts";
import type { ReadTask, WriteTask } from "../../../storage/tasks/task.ts";
import { bytesOfGiven, GivenCache, type GivenCacheContext } from "./given-cache.ts";
import { storeGivenPatch } from "./given-layers.ts";
import { type GivenRow, givenTable, toStored } from "./given-row.ts";

/** A fill takes this much more time on each side, so that the next row needs none of its own. */
const fillMarginMs = 60_000;

/** A file of rows for an effect's table, and the number of the last write in it. */
export interface GivenPatch {
  readonly layer: Layer | undefined;
  readonly writes: number;
}

/**
 * The rows that one effect has been given, for the process that calls it. Writes are numbered, and the catalog has the
 * number of the last that it lists, so a commit whose outcome is unknown can simply be made again.
 */
export class EffectMemory {
  readonly table: ResultTable;
  readonly #effect: string;
  readonly #cache: GivenCache;
  #writes: number;
  /** Oldest first, with each id's last write only. */
  readonly #unsaved = new Map<string, { readonly given: GivenRow; readonly write: number }>();
  #unsavedBytes = 0;

  constructor(context: GivenCacheContext, snapshot: Snapshot, job: string, effect: string) {
    this.table = givenTable(job, effect);
    this.#effect = effect;
    this.#writes = memoryOf(snapshot, job, effect).writes;
    const stored = layersOf(snapshot, this.table, [allTime]).flatMap(({ ranges }) => ranges);
    this.#cache = new GivenCache(context, union(stored));
  }

  get unsavedBytes(): number {
    return this.#unsavedBytes;
  }

  /** Whether the ids of some rows can be looked up as things are. */
  knows(rows: readonly Pick<GivenRow, "time">[]): boolean {
    return this.#cache.unknown(timesOfRows(rows)).length === 0;
  }

  /** Makes it know some rows. The snapshot must have every write so far. */
  load(task: ReadTask, snapshot: Snapshot, rows: readonly Pick<GivenRow, "time">[]): Promise<void> {
    const wanted = widen(timesOfRows(rows), fillMarginMs, fillMarginMs);
    return this.#cache.fill(task, wanted, (times) => readResults(task, snapshot, this.table, times));
  }

  get({ id, time }: Pick<GivenRow, "id" | "time">): GivenRow | undefined {
    return this.#cache.get(id, time);
  }

  remember(given: GivenRow): void {
    this.#dropUnsaved(given.id);
    this.#unsaved.set(given.id, { given, write: ++this.#writes });
    this.#unsavedBytes += bytesOfGiven(given);
    this.#cache.set(given);
  }

  /** A number for a patch that is written in bulk, after all that has been remembered. */
  nextWrite(): number {
    return ++this.#writes;
  }

  /** Puts what is unsaved into a file, if that is too much for the changelog. */
  async storeIfLarge(startTask: () => Promise<WriteTask>): Promise<GivenPatch | undefined> {
    if (this.#unsavedBytes <= limits.inlineBytesMax) return undefined;
    const unsaved = [...this.#unsaved.values()];
    const writes = unsaved.at(-1)?.write ?? 0;
    const rows = unsaved.map(({ given }) => toStored(given));
    const task = await startTask();
    const relation = relationOfRows(task, this.table.columns, rows);
    return { layer: await storeGivenPatch(task, this.table, relation, writes), writes };
  }

  /** Lists a file, unless a tick has listed the same writes meanwhile. */
  list(draft: Draft, { layer, writes }: GivenPatch): void {
    if (writes <= this.#listedIn(draft)) return;
    noteSchema(draft, this.table.columns);
    if (layer) listLayer(draft, this.table.job, layer);
    noteGivenWrites(draft, this.table.job, this.#effect, writes);
  }

  /** Adds the writes that the catalog lacks to the job's changelog. */
  write(draft: Draft, newId: () => string): void {
    const listed = this.#listedIn(draft);
    const unlisted = [...this.#unsaved.values()].filter(({ write }) => write > listed);
    const last = unlisted.at(-1);
    if (!last) return;
    const rows = unlisted.map(({ given }) => toStored(given));
    listPatch(draft, this.table.job, encodePatch(newId(), this.table, rows), last.write);
    noteGivenWrites(draft, this.table.job, this.#effect, last.write);
  }

  /** Lets go of the writes that a snapshot shows to be committed. */
  noteSaved(snapshot: Snapshot): void {
    const listed = this.#listedIn(snapshot);
    for (const [id, { write }] of this.#unsaved) {
      if (write > listed) break;
      this.#dropUnsaved(id);
    }
  }

  close(): void {
    this.#cache.close();
  }

  #listedIn(snapshot: Snapshot): number {
    return memoryOf(snapshot, this.table.job, this.#effect).writes;
  }

  #dropUnsaved(id: string): void {
    const unsaved = this.#unsaved.get(id);
    if (unsaved) this.#unsavedBytes -= bytesOfGiven(unsaved.given);
    this.#unsaved.delete(id);
  }
}
