import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Connector } from "../../core/ports/connector.ts";
import type { Store, StoredObject } from "../../core/ports/store.ts";
import { scratchContexts } from "./scratch-context.ts";

export async function listed(store: Store, prefix = ""): Promise<StoredObject[]> {
  const objects: StoredObject[] = [];
  for await (const object of store.list(prefix)) objects.push(object);
  return objects;
}

/** A path in the folder that nothing has used, holding `bytes` if they are given. */
export function localFile(folder: string, bytes?: Uint8Array | string): string {
  const path = join(folder, randomUUID());
  if (bytes !== undefined) writeFileSync(path, bytes);
  return path;
}

/** `fresh` gives an empty store. */
export function storeContract(name: string, fresh: () => Connector<"store", Store>): void {
  describe(`the store contract: ${name}`, () => {
    const newContext = scratchContexts();
    const { root } = newContext();
    const connect = async (): Promise<Store> => {
      const store = await fresh().connect(newContext());
      onTestFinished(() => store.close());
      return store;
    };
    const keysOf = async (store: Store, prefix = ""): Promise<string[]> =>
      (await listed(store, prefix)).map(({ key }) => key).sort();

    test.each([0, 1, 9_000_000])("an object of %i bytes comes back, whatever happens to its source", async (size) => {
      const store = await connect();
      const [key, bytes] = ["a=b/é 😀+%20&<x>?#.parquet", randomBytes(size)];
      const [source, target] = [localFile(root, bytes), localFile(root)];
      await store.put(key, source);
      writeFileSync(source, "changed");
      expect(await store.get(key, target)).toBe(true);
      expect(readFileSync(target).equals(bytes)).toBe(true);
      expect(await listed(store)).toEqual([{ key, bytes: size }]);
      expect(store.locate(key).endsWith(`/${key}`)).toBe(true);
      await store.delete([key]);
      expect(await listed(store)).toEqual([]);
    });

    test("a caller that asks for an object's end is given at least that", async () => {
      const store = await connect();
      const target = localFile(root);
      await store.put("a", localFile(root, "0123456789"));
      expect(await store.get("a", target, 6)).toBe(true);
      expect(["6789", "0123456789"]).toContain(readFileSync(target, "utf8"));
      expect(await store.get("none", localFile(root), 6)).toBe(false);
    });

    test("a caller that asks for a range is given it, or all from its start, or the whole", async () => {
      const store = await connect();
      const [target, none] = [localFile(root), localFile(root)];
      await store.put("a", localFile(root, "0123456789"));
      expect(await store.get("a", target, 2, 5)).toBe(true);
      expect(["234", "23456789", "0123456789"]).toContain(readFileSync(target, "utf8"));
      expect(await store.get("none", none, 2, 5)).toBe(false);
      expect(existsSync(none)).toBe(false);
    });

    test("a missing object gives false and no file, however often, and can be deleted", async () => {
      const store = await connect();
      await store.put("a/b", localFile(root, "x"));
      const target = localFile(root);
      for (const key of ["a", "a/b/c", ...Array(60).fill("none")]) expect(await store.get(key, target)).toBe(false);
      expect(existsSync(target)).toBe(false);
      await store.delete([]);
      await store.delete(["none", "no/such/folder"]);
      expect(await keysOf(store)).toEqual(["a/b"]);
    });

    test("trouble with the local file is an error, not a missing or empty object", async () => {
      const store = await connect();
      await store.put("a", localFile(root, "x"));
      const error = { name: "ContinuumError" };
      await expect(store.get("a", join(localFile(root), "below"))).rejects.toMatchObject(error);
      await expect(store.put("b", localFile(root))).rejects.toMatchObject(error);
      await expect(store.put("c", root)).rejects.toMatchObject(error);
      expect(await keysOf(store)).toEqual(["a"]);
    });

    test("a prefix is text, and need not end at a slash", async () => {
      const store = await connect();
      const keys = ["a/b/1", "a/bc", "a/c", "ab/1", "b"];
      await Promise.all(keys.map((key) => store.put(key, localFile(root, "x"))));
      for (const prefix of ["", "a", "a/", "a/b", "a/b/", "a/b/1", "b/", "z/"]) {
        expect(await keysOf(store, prefix)).toEqual(keys.filter((key) => key.startsWith(prefix)));
      }
    });

    test("more than a thousand objects are listed and deleted", async () => {
      const store = await connect();
      const file = localFile(root, "x");
      const keys = Array.from({ length: 1020 }, (_, index) => `many/${1000 + index}`);
      for (let at = 0; at < keys.length; at += 20)
        await Promise.all(keys.slice(at, at + 20).map((key) => store.put(key, file)));
      expect(await keysOf(store)).toEqual(keys);
      await store.delete(keys.slice(1));
      expect(await keysOf(store)).toEqual(keys.slice(0, 1));
    });

    test("a key can't lead out of the store", async () => {
      const store = await connect();
      const file = localFile(root, "x");
      for (const key of ["", "../x", "a/../../x", "/x", "a//b", "a/", "a\\b", "a\0", ".incoming/x"]) {
        for (const act of [() => store.put(key, file), () => store.get(key, file), () => store.delete([key])]) {
          await expect(act()).rejects.toMatchObject({ kind: "invalid" });
        }
      }
    });
  });
}
