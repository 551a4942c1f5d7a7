import { taskGroup } from "../base/concurrency.ts";
import { conflict } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { addChunk, addKeyGroup } from "../catalog/cluster/reruns.ts";
import type { Guard } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { processesOf } from "../operators/common/analysis/tree.ts";
import type { OperatorStateContext } from "../operators/common/evaluation/operator-state.ts";
import { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import { type CallWorkers, callKeyGroup, type GroupCalls } from "../operators/process/key-groups.ts";
import type { StorageTask, WriteTask } from "../storage/tasks/task.ts";
import type { Fleet } from "./fleet.ts";
import { type ChunkContext, fetchKept, keepFile, whileWanted } from "./rerun-chunks.ts";

// A group's files go through the store and are named in the catalog, beside the re-run's chunks, since no record may pass
// through the executor.

const callsOf = (group: string): string => `calls of ${group}`;

/** Has a fleet's workers make the calls of a re-run that this one leads. */
export function fleetCallWorkers(catalog: Catalog, fleet: Fleet, job: JobSpec, id: string, guard: Guard): CallWorkers {
  const fetchCalls = async (task: WriteTask, name: string): Promise<GroupCalls> => {
    const made = (await catalog.snapshot()).get("chunk", callsOf(name), id);
    if (!made?.timers) throw conflict(`Some calls of the re-run of "${job.name}" are missing.`);
    return { calls: await fetchKept(task, made.rows), timers: made.timers };
  };
  return {
    async countGroups(records) {
      const workers = await fleet.workers();
      return workers < 2
        ? 1
        : Math.min(limits.workerTasksAtOnce * workers, Math.floor(records / limits.rerunChunkRowsMin));
    },
    async run(task, step, groups) {
      const store = (path: string) => task.storeFile(path, `jobs/${job.name}/key-groups`);
      const results: GroupCalls[] = [];
      const handOut = groups.map(({ records, state, horizon }) => async (stop: AbortSignal) => {
        const name = task.newId();
        const keyGroup = { step: step.name, records: await store(records), state: await store(state), horizon };
        await catalog.commit((draft) => {
          guard(draft);
          addKeyGroup(draft, id, name, keyGroup);
        });
        await fleet.run({ kind: "keys", job: job.name, id, name }, stop);
        results.push(await fetchCalls(task, name));
      });
      await taskGroup(task.signal, handOut);
      task.signal?.throwIfAborted();
      return results;
    },
  };
}

/** Makes one group's calls, and leaves them in the catalog for the re-run's leader. It stops if the re-run ends first. */
export async function computeKeyGroup(
  context: ChunkContext & OperatorStateContext,
  job: JobSpec,
  id: string,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  const seen = await context.catalog.snapshot();
  const group = seen.get("chunk", name, id)?.keyGroup;
  const step = processesOf(job.plan).find((each) => each.name === group?.step);
  if (!group || !step || seen.get("chunk", callsOf(name), id)) return;
  const isWanted = (snapshot: Snapshot): boolean => snapshot.get("chunk", name, id) !== undefined;
  const compute = async (task: StorageTask, checkWanted: (snapshot: Snapshot) => void): Promise<void> => {
    const operatorState = new OperatorState(context);
    task.defer(() => operatorState.close());
    checkWanted(task.pin(seen));
    const [records = "", state = ""] = await task.localPaths([group.records, group.state]);
    const { calls, timers } = await callKeyGroup(task, step, operatorState.processCache(step), {
      ...group,
      records,
      state,
    });
    const rows = await keepFile(task, calls, `jobs/${job.name}/key-groups`);
    await context.catalog.commit((draft) => {
      checkWanted(draft);
      addChunk(draft, id, callsOf(name), { rows, timers, extents: [] });
    });
  };
  await whileWanted(context, { job, id, isWanted }, signal, compute);
}
