import { fork } from "node:child_process";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { settleAll } from "../core/base/concurrency.ts";
import { messageOf } from "../core/base/errors.ts";
import { limits } from "../core/base/limits.ts";
import type { JobSpec } from "../core/builder/job.ts";
import { OperatorState } from "../core/operators/common/evaluation/operator-state.ts";
import {
  type CallWorkers,
  callKeyGroup,
  type GroupCalls,
  type KeyGroup,
} from "../core/operators/process/key-groups.ts";
import type { ProcessStep } from "../core/operators/process/step.ts";
import type { WriteTask } from "../core/storage/tasks/task.ts";
import type { RerunOptions } from "./continuum.ts";
import { packageRoot } from "./own-package.ts";
import type { Runtime } from "./runtime.ts";

/** What a child process is sent. Its scratch paths are its parent's, which deletes them. */
export interface KeyGroupRequest {
  readonly configFile: string;
  readonly job: string;
  readonly version: string;
  readonly step: string;
  readonly group: KeyGroup;
  readonly memoryBytes: number;
  readonly paths: { readonly calls: string; readonly cache: string; readonly spill: string };
}

export type KeyGroupReply = { readonly made: GroupCalls } | { readonly problem: string };

/**
 * Has child processes make a re-run's calls. A function can't be sent to another process, so each loads the config's file.
 * They share the project's `memory`.
 */
export function childCallWorkers(
  runtime: Runtime,
  job: JobSpec,
  { configFile, processes = availableParallelism() }: NonNullable<RerunOptions["parallel"]>,
  memoryBytes: number,
): CallWorkers {
  const callHere = async (task: WriteTask, step: ProcessStep, group: KeyGroup): Promise<GroupCalls> => {
    const operatorState = new OperatorState(runtime);
    return callKeyGroup(task, step, operatorState.processCache(step), group).finally(() => operatorState.close());
  };
  return {
    countGroups: async (records) =>
      Math.floor(
        Math.min(processes, records / limits.childProcessRecordsMin, memoryBytes / limits.childProcessBytesMin),
      ),
    async run(task, step, groups) {
      const request = {
        configFile: resolve(runtime.root, configFile),
        job: job.name,
        version: job.version,
        step: step.name,
        memoryBytes: Math.floor(memoryBytes / groups.length),
      };
      const asked = groups.map(async (group) => {
        const paths = { calls: task.newPath(), cache: task.newPath("sqlite"), spill: task.newPath("spill") };
        return { group, reply: await askChild({ ...request, group, paths }, task.signal) };
      });
      const results: GroupCalls[] = [];
      for (const { group, reply } of await settleAll(asked)) {
        task.signal?.throwIfAborted();
        // If the fault is the job's, this process meets it too, and reports it as it would any other.
        if ("problem" in reply)
          runtime.logger.warn(
            { job: job.name },
            `Another process failed at some keys of "${job.name}", so this one takes them. ${reply.problem}`,
          );
        results.push("made" in reply ? reply.made : await callHere(task, step, group));
      }
      return results;
    },
  };
}

/** It ends only once the child has, so that nothing writes the scratch files afterwards. */
function askChild(request: KeyGroupRequest, signal: AbortSignal | undefined): Promise<KeyGroupReply> {
  // What the user's code prints must not land among the data, so it all goes to standard error.
  const child = fork(join(packageRoot(), "dist/app/cli/key-group-main.js"), {
    stdio: ["ignore", 2, 2, "ipc"],
    signal,
    killSignal: "SIGKILL",
  });
  let reply: KeyGroupReply | undefined;
  child.on("message", (message: KeyGroupReply) => {
    reply = message;
  });
  child.on("error", (error) => {
    reply ??= { problem: messageOf(error) };
  });
  child.send(request);
  return new Promise((done) => {
    child.on("close", (code, killedBy) => done(reply ?? { problem: `It ended with ${killedBy ?? `status ${code}`}.` }));
  });
}
