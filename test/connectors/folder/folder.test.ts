import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../../../connectors/folder/folder.ts";
import { scratchContexts } from "../scratch-context.ts";
import { listed, localFile, storeContract } from "../store-contract.ts";

const newContext = scratchContexts();

storeContract("folder", () => folder());

test("a path starts at the config's folder, and a listing stays inside it", async () => {
  const context = newContext();
  const store = await folder("archive/").connect(context);
  await store.put("a", localFile(context.root, "x"));
  expect(store.locate("a")).toBe(join(context.root, "archive", "a"));
  expect(await listed(store, "../")).toEqual([]);
});

test("emptied folders are removed, without failing a put beside them", async () => {
  const context = newContext();
  const store = await folder().connect(context);
  const file = localFile(context.root, "x");
  const churn = async (key: string): Promise<void> => {
    for (let round = 0; round < 30; round++) {
      await store.put(key, file);
      await store.delete([key]);
    }
  };
  await Promise.all(["a/b/1", "a/b/2", "a/b/3"].map(churn));
  expect(readdirSync(join(context.directory, "store"), { recursive: true })).toEqual([".incoming"]);
});
