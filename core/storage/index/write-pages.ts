import { writeFile } from "node:fs/promises";
import { assert } from "../../base/errors.ts";
import type { Page } from "../../catalog/entries.ts";
import { type Entry, heightOf } from "../../catalog/index/pages.ts";
import type { PageContents } from "../cache/page-cache.ts";
import type { FileToUpload, WriteTask } from "../tasks/task.ts";

/** Writes and uploads a page for each list of entries. None is listed until `packPage` commits. */
export async function writePages<T extends Entry>(
  task: WriteTask,
  folder: string,
  lists: readonly (readonly T[])[],
): Promise<{ readonly page: Page; readonly entries: readonly T[] }[]> {
  const uploads: FileToUpload[] = [];
  for (const entries of lists) {
    const path = task.newPath("json");
    await writeFile(path, JSON.stringify({ entries } satisfies PageContents<T>));
    uploads.push({ path, folder, ending: ".json", cached: true });
  }
  const files = await task.upload(uploads);
  return lists.map((entries, at) => {
    const file = files[at];
    assert(file, "an upload gives its file");
    return { page: { id: task.newId(), height: Math.max(...entries.map(heightOf)) + 1, file }, entries };
  });
}
