import { rmSync } from "node:fs";
import { openStateCache } from "../../connectors/sqlite/state-cache.ts";
import { assert, messageOf } from "../../core/base/errors.ts";
import { processesOf } from "../../core/operators/common/analysis/tree.ts";
import { callKeyGroup, type GroupCalls } from "../../core/operators/process/key-groups.ts";
import { Database } from "../../core/sql/database.ts";
import { MemoryBudget } from "../../core/storage/memory-budget.ts";
import { settingsOf } from "../config.ts";
import type { KeyGroupReply, KeyGroupRequest } from "../key-group-processes.ts";
import { loadConfig } from "./load-config.ts";

// The program of a child process of a re-run. It makes the calls of one group of keys, and connects to nothing.

process.once("disconnect", () => process.exit());
process.once("message", async (request: KeyGroupRequest) => {
  const reply: KeyGroupReply = await answer(request).catch((error: unknown) => ({ problem: messageOf(error) }));
  rmSync(request.paths.spill, { recursive: true, force: true });
  // A config may leave a socket or a timer open, so the exit is explicit.
  process.send?.(reply, () => process.exit());
});

async function answer(request: KeyGroupRequest): Promise<{ made: GroupCalls } | { problem: string }> {
  const { configFile, paths } = request;
  const job = settingsOf(await loadConfig(configFile)).jobs.find(({ name }) => name === request.job);
  const step = job && processesOf(job.plan).find(({ name }) => name === request.step);
  if (!step || job.version !== request.version) return { problem: `${configFile} gave it other code for the job.` };

  const memory = new MemoryBudget(request.memoryBytes);
  const database = await Database.open({ memoryBytes: memory.queryBytes, threads: 1, spillDirectory: paths.spill });
  const cache = openStateCache(paths.cache, memory.processWritesBytes);
  assert(cache, "no other process has a new file open");
  try {
    const task = { sql: await database.connect(), newPath: () => paths.calls };
    return { made: await callKeyGroup(task, step, cache, request.group) };
  } finally {
    cache.close();
  }
}
