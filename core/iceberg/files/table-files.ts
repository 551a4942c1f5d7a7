import { writeFile } from "node:fs/promises";
import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { hull, overlaps, type Ranges, union } from "../../base/time/ranges.ts";
import type { StoredFile } from "../../catalog/entries.ts";
import { isInIcebergFolder } from "../../catalog/iceberg-tables.ts";
import type { PageContents } from "../../storage/cache/page-cache.ts";
import type { FileToUpload, WriteTask } from "../../storage/tasks/task.ts";
import {
  describeManifest,
  entriesOf,
  type ManifestContext,
  type ManifestEntry,
  writeManifest,
} from "../format/manifests.ts";
import type { DataFile, FileGroup, ListedFile, Manifest } from "../state.ts";

/** A group that has shrunk below this is dissolved when it is next changed, and a new one has room for as many more. */
function groupFilesMin(): number {
  return limits.manifestFilesMax / 4;
}

/** A group whose files have been read. */
interface OpenGroup {
  /** Undefined for the last group of a new table. */
  readonly stored: FileGroup | undefined;
  /** By key. */
  readonly files: Map<string, DataFile>;
  isChanged: boolean;
}

/**
 * The data files of a snapshot in the making. It starts as those of the last snapshot, and reads a group only when asked
 * for its times. It notes each object that it stores or replaces, for the commit.
 */
export class TableFiles {
  readonly uploaded: StoredFile[] = [];
  readonly replaced: StoredFile[] = [];
  /** Whether any row or file of the last snapshot has been taken away. */
  hasRemoved = false;
  readonly context: ManifestContext;
  readonly #task: WriteTask;
  readonly #folder: string;
  #closed: readonly FileGroup[];
  readonly #open: OpenGroup[] = [];
  readonly #last: OpenGroup;
  readonly #removed: Record<Manifest["content"], ManifestEntry[]> = { data: [], deletes: [] };

  private constructor(task: WriteTask, folder: string, context: ManifestContext, closed: FileGroup[], last: OpenGroup) {
    this.context = context;
    this.#task = task;
    this.#folder = folder;
    this.#closed = closed;
    this.#last = last;
    this.#open.push(last);
  }

  static async open(
    task: WriteTask,
    folder: string,
    context: ManifestContext,
    groups: readonly FileGroup[],
  ): Promise<TableFiles> {
    return new TableFiles(task, folder, context, groups.slice(0, -1), await openGroup(task, groups.at(-1)));
  }

  /** The files that may have rows at some times. Only a file that this has given can be changed. */
  async during(times: Ranges): Promise<DataFile[]> {
    const isWanted = (each: FileGroup | DataFile): boolean => overlaps([each.times], times);
    for (const group of this.#closed.filter(isWanted)) this.#open.push(await openGroup(this.#task, group));
    this.#closed = this.#closed.filter((group) => !isWanted(group));
    return this.opened().filter(isWanted);
  }

  /** The files of the groups that have been read, which include the newest files. */
  opened(): DataFile[] {
    return this.#open.flatMap(({ files }) => [...files.values()]);
  }

  add(data: DataFile): void {
    this.#last.files.set(data.file.key, data);
    this.#last.isChanged = true;
  }

  remove(data: DataFile): void {
    this.#change(data).delete(data.file.key);
    this.#noteRemoved("data", data);
  }

  setDeletes(data: DataFile, deletes: DataFile["deletes"]): void {
    this.#change(data).set(data.file.key, { ...data, deletes });
  }

  #change({ file, deletes }: DataFile): Map<string, DataFile> {
    const group = this.#open.find(({ files }) => files.has(file.key));
    assert(group, "a file is changed only after its group has been read");
    group.isChanged = true;
    this.hasRemoved = true;
    if (deletes) this.#noteRemoved("deletes", deletes);
    return group.files;
  }

  #noteRemoved(content: Manifest["content"], { file, rows, added }: ListedFile): void {
    // A segment is the archive's to retire.
    if (isInIcebergFolder(file.key)) this.replaced.push(file);
    if (added.sequence < this.context.commit.sequence)
      this.#removed[content].push({ file, rows, added, status: "deleted" });
  }

  /** Stores scratch files in the table's folder. */
  async upload(files: readonly Pick<FileToUpload, "path" | "ending">[]): Promise<StoredFile[]> {
    if (files.length === 0) return [];
    const stored = await this.#task.upload(
      files.map(({ path, ending }) => ({
        path,
        ending,
        folder: `${this.#folder}/${ending.endsWith(".parquet") ? "data" : "metadata"}`,
        // Only engines read manifests.
        cached: !ending.endsWith(".avro"),
      })),
    );
    this.uploaded.push(...stored);
    return stored;
  }

  /** Writes the groups that have changed, and gives all of the snapshot's groups. */
  async finish(): Promise<FileGroup[]> {
    const groups = [...this.#closed];
    for (const group of this.#open.filter((each) => each !== this.#last)) {
      if (group.isChanged && group.files.size < groupFilesMin()) {
        for (const data of group.files.values()) this.add(data);
        group.files.clear();
      }
      groups.push(...(await this.#close(group)));
    }
    return [...groups, ...(await this.#close(this.#last))];
  }

  /** Files that are close in time stay together, so that a change at one time reads few groups. */
  async #close({ stored, files, isChanged }: OpenGroup): Promise<FileGroup[]> {
    if (!isChanged) return stored ? [stored] : [];
    if (stored) this.replaced.push(stored.page, ...stored.manifests.map(({ file }) => file));
    const rest = [...files.values()].sort((a, b) => a.times.to - b.times.to);
    const groups: FileGroup[] = [];
    while (rest.length > 0) {
      const size = rest.length > limits.manifestFilesMax ? limits.manifestFilesMax - groupFilesMin() : rest.length;
      groups.push(await this.#writeGroup(rest.splice(0, size)));
    }
    return groups;
  }

  async #writeGroup(files: readonly DataFile[]): Promise<FileGroup> {
    const pagePath = this.#task.newPath("json");
    await writeFile(pagePath, JSON.stringify({ entries: files } satisfies PageContents<DataFile>));
    const [page] = await this.upload([{ path: pagePath, ending: ".files.json" }]);
    const [times] = hull(union(files.map((data) => data.times)));
    assert(page && times, "a group has files, and each has times");
    return { page, times, manifests: await this.#writeManifests(entriesOf(this.context, files)) };
  }

  /** Writes the manifests that say which files this snapshot has removed, for those who read a table's changes. */
  writeRemovals(): Promise<Manifest[]> {
    return this.#writeManifests(this.#removed);
  }

  async #writeManifests(entries: Readonly<Record<Manifest["content"], readonly ManifestEntry[]>>): Promise<Manifest[]> {
    const manifests: Manifest[] = [];
    for (const content of (["data", "deletes"] as const).filter((each) => entries[each].length > 0)) {
      const path = this.#task.newPath("avro");
      await writeManifest(path, this.context, content, entries[content]);
      const [file] = await this.upload([{ path, ending: ".avro" }]);
      assert(file, "an upload gives its file");
      manifests.push(describeManifest(file, this.context.commit, content, entries[content]));
    }
    return manifests;
  }
}

async function openGroup({ pages }: WriteTask, stored: FileGroup | undefined): Promise<OpenGroup> {
  const files = stored ? ((await pages.read(stored.page)) as readonly DataFile[]) : [];
  return { stored, files: new Map(files.map((data) => [data.file.key, data])), isChanged: false };
}
