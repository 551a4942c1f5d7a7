import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, rmSync } from "node:fs";
import { chmod, open, realpath, rename, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { invalid } from "../../../core/base/errors.ts";
import { explainFullDisk, fullDisk, isFullDisk } from "../../../core/base/full-disk.ts";

const drafts = new Set<string>();

/** `fill` writes a draft, which takes the file's place only once it is whole. A failure leaves the file as it was. */
export async function writeWholeFile(file: string, fill: (draft: string) => Promise<void>): Promise<void> {
  const existing = await stat(file).catch(() => undefined);
  if (existing?.isDirectory()) throw invalid(`${file} is a folder.`, "Give the name of a file.");
  if (existing && !existing.isFile()) {
    // A pipe or a device is written to, never replaced.
    return withDraft(tmpdir(), async (draft) => {
      await fill(draft);
      await pipeline(createReadStream(draft), createWriteStream(file)).catch((error: unknown) => {
        throw explainFullDisk(error, file);
      });
    });
  }
  const target = existing ? await realpath(file) : resolve(file);
  await withDraft(dirname(target), async (draft) => {
    await fill(draft);
    const handle = await open(draft, "r+");
    await handle.sync().finally(() => handle.close());
    if (existing) await chmod(draft, existing.mode);
    await rename(draft, target);
  });
}

/** Lends an empty file in a folder, and removes it afterwards. */
export async function withDraft(folder: string, use: (draft: string) => Promise<void>): Promise<void> {
  const draft = join(folder, `.continuum-${randomUUID()}.tmp`);
  await writeFile(draft, "", { flag: "wx" }).catch((error: NodeJS.ErrnoException) => {
    if (isFullDisk(error)) throw fullDisk(folder, error);
    throw invalid(`No file can be made in ${folder} (${error.code}).`, "Check that it exists and is writable.");
  });
  drafts.add(draft);
  try {
    await use(draft);
  } catch (error) {
    // The draft's name would mean nothing to the user.
    throw isFullDisk(error) ? fullDisk(folder, error) : error;
  } finally {
    rmSync(draft, { force: true });
    drafts.delete(draft);
  }
}

/** For an exit that can't wait. */
export function removeDrafts(): void {
  for (const draft of drafts) rmSync(draft, { force: true });
}
