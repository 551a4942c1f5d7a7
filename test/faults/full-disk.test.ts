import { readdirSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { Writable } from "node:stream";
import { describe, expect, test } from "vitest";
import { describeFailure } from "../../app/cli/failure.ts";
import { writeWholeFile } from "../../app/cli/output/whole-file.ts";
import { write } from "../../app/cli/output/write.ts";
import { openRuntime } from "../../app/open-runtime.ts";
import { diskError } from "../../connectors/folder/disk-error.ts";
import { nodeHost } from "../../connectors/node-host/node-host.ts";
import { scratchContexts } from "../connectors/scratch-context.ts";

// These errors are made by hand, to run on any system. `full-disk-commands.long.test.ts` fills a real disk.
const newContext = scratchContexts();
const failure = (message: string, fields: object): Error => Object.assign(new Error(message), fields);

function fullDiskAt(place: string) {
  const problem = expect.stringContaining(`${place}: its disk is full`);
  return { name: "ContinuumError", kind: "unavailable", problem, remedy: expect.stringMatching(/^Make room/) };
}

describe.each([
  ["no space", { code: "ENOSPC", errno: -constants.errno.ENOSPC }],
  ["a spent quota", { code: "EDQUOT" }],
  ["a spent quota that Node.js has no name for", { code: "UNKNOWN", errno: -constants.errno.EDQUOT }],
])("%s is explained, with the place and the remedy", (_, fields) => {
  const error = failure("write failed", { ...fields, syscall: "write" });

  test("by a connector", () => {
    expect(diskError("the store at /data", error)).toMatchObject(fullDiskAt("the store at /data"));
    const copying = failure("copy failed", { ...fields, path: "/from", dest: "/to" });
    expect(diskError("the store at /data", copying)).toMatchObject(fullDiskAt("/to"));
  });

  test("by any task", async () => {
    const settings = { memoryBytes: 2 ** 28, cacheBytes: 2 ** 20 };
    const runtime = await openRuntime({ jobs: [] }, settings, newContext(), nodeHost);
    const running = runtime.tasks.run(undefined, () => Promise.reject(error));
    await expect(running.finally(runtime.close)).rejects.toMatchObject(fullDiskAt(runtime.files.work));
  });

  test("by an export or a backup, which leaves no draft", async () => {
    const { root } = newContext();
    await expect(writeWholeFile(join(root, "out.csv"), () => Promise.reject(error))).rejects.toMatchObject(
      fullDiskAt(root),
    );
    expect(readdirSync(root)).toEqual([]);
  });

  test("by a command's output", async () => {
    const output = new Writable({ write: (_chunk, _encoding, done) => done(error) }).on("error", () => {});
    await expect(write(output, "row")).rejects.toMatchObject(fullDiskAt("standard output goes to"));
  });

  test("by the command, from wherever else it comes", () => {
    const { status, text } = describeFailure(failure("open failed", { ...fields, syscall: "open", path: "/a/b" }));
    expect([status, text]).toEqual([1, expect.stringMatching(/^Can't write to \/a\/b: its disk is full .* Make room/)]);
  });
});

test.each([
  ["EMFILE", /limit on open files/],
  ["ENOMEM", /memory/],
  ["EACCES", /permissions/],
  ["ERR_DLOPEN_FAILED", /report this/],
])("%s is not blamed on the disk", (code, remedy) => {
  const error = diskError("the store at /data", failure("it failed", { code }));
  expect(error.remedy).toMatch(remedy);
  expect(error.message).not.toMatch(/disk/);
});

test.each([
  failure("No native build was found for platform=linux arch=riscv64\n    loaded from: /app", {}),
  failure("Cannot find module '@duckdb/node-bindings-linux-x64/duckdb.node'", { code: "MODULE_NOT_FOUND" }),
  failure("invalid ELF header", { code: "ERR_DLOPEN_FAILED" }),
])("a native library that doesn't load is one line, with its own remedy: $message", (error) => {
  expect(describeFailure(error).text).toMatch(/^A native library can't be loaded [^\n]* Install Continuum again/);
});
