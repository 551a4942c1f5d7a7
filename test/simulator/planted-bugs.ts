/**
 * Real mistakes, each made by editing the engine's source as it is bundled. The search for one begins at its `seed`,
 * which found it when last tried. After a change of scheduling the search only takes longer, and prints a new seed.
 * One that has a `law` is there to test that law, so no other may find it. One that has a `variant` shows only in that.
 */
export const plantedBugs = {
  "commit-before-upload": {
    seed: 2,
    edits: [
      ["core/storage/tasks/running-task.ts", "await store.put(key, path);", "store.put(key, path).catch(() => {});"],
    ],
  },
  "no-lease-check": {
    seed: 11,
    edits: [["core/catalog/leases.ts", 'if (draft.get("lease", name)?.owner !== owner) throw', "if (false) throw"]],
  },
  "delete-after-a-doubtful-commit": {
    seed: 17,
    edits: [
      [
        "core/storage/tasks/running-task.ts",
        "if (this.#uploaded.length === 0) return;",
        "return this.#resources.store.delete(this.#uploaded.map(({ key }) => key)).catch(() => {});",
      ],
    ],
  },
  "hole-starts-too-late": {
    seed: 77,
    edits: [["core/catalog/stream/after-checkpoint.ts", "seen.newest - stream.latenessMs);", "entry.newest + 1);"]],
  },
  "state-outlives-a-failed-refresh": {
    seed: 33,
    edits: [["core/operators/common/evaluation/operator-state.ts", "cache.rollback();", "continue;"]],
  },
  "view-ignores-its-floor": {
    seed: 64,
    law: "a view never steps back",
    edits: [["core/serving/views/view-floor.ts", "return slices.every(", "return true || slices.every("]],
  },
  "tick-ignores-a-foreign-mark": {
    seed: 4,
    edits: [["core/scheduler/tick/attachment.ts", "if (!mark.isForeign) {", "if (true) {"]],
  },
  "sink-runs-ahead-of-the-catalog": {
    seed: 1,
    law: "a sink is given only",
    edits: [["core/engine/sinks/deliverer.ts", "{ ...plan.next,", "{ ...plan.next, revision: plan.next.revision + 1,"]],
  },
  "late-version-repairs-only-its-own-time": {
    seed: 402_632,
    variant: { theme: "layers" },
    edits: [
      [
        "core/operators/lookup/analysis.ts",
        "fromFirstOn(changed.inInput(step.table.input)),",
        "changed.inInput(step.table.input),",
      ],
    ],
  },
  "reader-redoes-only-the-last-change-above": {
    seed: 400_039,
    variant: { theme: "layers" },
    edits: [
      [
        "core/catalog/stream/coverage.ts",
        "times: union(...changes.map(({ times }) => times)),",
        "times: changes.at(-1)?.times ?? [],",
      ],
    ],
  },
  "restart-forgets-held-timers": {
    seed: 400_750,
    variant: { family: "timers" },
    edits: [["core/operators/process/restore-state.ts", "holdCall(cache, Number(time), String(key));", "continue;"]],
  },
  "adjustments-are-booked-again": {
    seed: 400_003,
    variant: { theme: "sealing" },
    law: "a change is booked once",
    edits: [
      [
        "core/engine/seal/adjust.ts",
        "await readTodaysRows(task, snapshot, job, times);",
        "await readResults(task, snapshot, rowsTable(job), times);",
      ],
    ],
  },
  "erasure-leaves-replaced-segments": {
    seed: 400_037,
    variant: { theme: "erasing" },
    law: "an erased record never returns",
    edits: [["core/admin/erase/scrub.ts", "const folders = [`streams/", "const folders = [`stream/"]],
  },
};

/** A bug that only makes the engine throw would prove nothing about the laws. */
export function isFoundBy({ law = "" }, { failure }): boolean {
  return failure?.includes("AssertionError") === true && failure.includes(law);
}
