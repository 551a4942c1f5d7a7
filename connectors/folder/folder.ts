import { randomUUID } from "node:crypto";
import { constants, createWriteStream } from "node:fs";
import { copyFile, mkdir, open, readdir, rename, rm, rmdir, stat, unlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout } from "node:timers/promises";
import { retry } from "../../core/base/retry.ts";
import type { Connector } from "../../core/ports/connector.ts";
import type { Store, StoredObject } from "../../core/ports/store.ts";
import { codeOf, diskError } from "./disk-error.ts";
import { checkKey } from "./store-key.ts";

/** A copy that has not grown for this long was left by a crash. */
const incomingAgeMsMax = 3_600_000;
const incomingWaitMs = 500;
const renameAttemptsMax = 10;
const chunkBytes = 1 << 20;

/** A store in a local folder. By default, `store` in the project's data folder. */
export function folder(path?: string): Connector<"store", Store> {
  return {
    kind: "store",
    connect: async ({ root, directory }) => new FolderStore(resolve(root, path ?? join(directory, "store"))),
  };
}

class FolderStore implements Store {
  readonly label: string;
  readonly #root: string;
  /** No key starts with a dot, so nothing here is ever taken for an object. */
  readonly #incoming: string;
  #swept = false;

  constructor(root: string) {
    this.label = `the store at ${root}`;
    this.#root = root;
    this.#incoming = join(root, ".incoming");
  }

  async put(key: string, file: string): Promise<void> {
    const target = this.locate(key);
    const temporary = join(this.#incoming, randomUUID());
    try {
      const created = await mkdir(this.#incoming, { recursive: true });
      await this.#sweep();
      await copyFile(file, temporary, constants.COPYFILE_FICLONE);
      await sync(temporary);
      await moveIn(temporary, target);
      // A new name is durable only once its folder is synced, and that goes for the new folders too.
      const top = dirname(created ?? this.#incoming);
      for (let path = target; path !== top && process.platform !== "win32"; path = dirname(path))
        await sync(dirname(path));
    } catch (error) {
      await rm(temporary, { force: true }).catch(() => {});
      throw diskError(this.label, error);
    }
  }

  async get(key: string, file: string, from = 0, to = Infinity): Promise<boolean> {
    const source = this.locate(key);
    try {
      if (from === 0 && to === Infinity) await copyFile(source, file, constants.COPYFILE_FICLONE);
      else await copyRange(source, file, from, to);
      return true;
    } catch (error) {
      // The same error can mean that the target's folder is missing, which must not pass for a lost object.
      if (!(await this.#unlessMissing(stat(source)))?.isFile()) return false;
      throw diskError(this.label, error);
    }
  }

  async delete(keys: readonly string[]): Promise<void> {
    for (const path of keys.map((key) => this.locate(key))) {
      await this.#unlessMissing(unlink(path));
      try {
        for (let parent = dirname(path); parent !== this.#root; parent = dirname(parent)) await rmdir(parent);
      } catch {
        // The first folder that still holds something ends the pruning.
      }
    }
  }

  list(prefix: string): AsyncIterable<StoredObject> {
    return this.#walk("", prefix);
  }

  /** A copy that is under way has a moment to end. One that doesn't then fails, and is tried again. */
  async discardPartialUploads(): Promise<void> {
    const names = (await this.#unlessMissing(readdir(this.#incoming))) ?? [];
    if (names.length > 0) await setTimeout(incomingWaitMs);
    for (const name of names) await this.#unlessMissing(unlink(join(this.#incoming, name)));
  }

  locate(key: string): string {
    return join(this.#root, checkKey(key));
  }

  async close(): Promise<void> {}

  /** Paths come only from the folder's own entries, so no prefix can lead out of it. */
  async *#walk(parent: string, prefix: string): AsyncIterable<StoredObject> {
    const entries = (await this.#unlessMissing(readdir(join(this.#root, parent), { withFileTypes: true }))) ?? [];
    const keys = entries
      .filter((entry) => !entry.name.startsWith("."))
      .map((entry) => parent + entry.name + (entry.isDirectory() ? "/" : ""));
    for (const key of keys.sort()) {
      if (key.endsWith("/")) {
        if (key.startsWith(prefix) || prefix.startsWith(key)) yield* this.#walk(key, prefix);
      } else if (key.startsWith(prefix)) {
        const found = await this.#unlessMissing(stat(join(this.#root, key)));
        if (found?.isFile()) yield { key, bytes: found.size };
      }
    }
  }

  async #sweep(): Promise<void> {
    if (this.#swept) return;
    this.#swept = true;
    for (const name of await readdir(this.#incoming)) {
      const path = join(this.#incoming, name);
      const found = await this.#unlessMissing(stat(path));
      if (found !== undefined && Date.now() - found.ctimeMs > incomingAgeMsMax) await rm(path, { force: true });
    }
  }

  async #unlessMissing<Result>(action: Promise<Result>): Promise<Result | undefined> {
    try {
      return await action;
    } catch (error) {
      if (["ENOENT", "ENOTDIR", "EISDIR"].includes(codeOf(error))) return undefined;
      throw diskError(this.label, error);
    }
  }
}

/** The source is opened first, so that a missing one leaves no target. */
async function copyRange(source: string, target: string, from: number, to: number): Promise<void> {
  const bytes = (await open(source)).createReadStream({ start: from, end: to - 1, highWaterMark: chunkBytes });
  try {
    await pipeline(bytes, createWriteStream(target));
  } catch (error) {
    await rm(target, { force: true });
    throw error;
  }
}

/** A delete elsewhere can prune the folder between its creation and the rename. */
async function moveIn(source: string, target: string): Promise<void> {
  const attempt = async (): Promise<void> => {
    await mkdir(dirname(target), { recursive: true });
    await rename(source, target);
  };
  await retry(attempt, {
    delayAfter: (error, failures) => (codeOf(error) === "ENOENT" && failures < renameAttemptsMax ? 0 : undefined),
  });
}

async function sync(path: string): Promise<void> {
  const handle = await open(path, process.platform === "win32" ? "r+" : "r");
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
