/**
 * Real mistakes, each made by editing the engine's source as it is bundled. The search for one begins at its `seed`,
 * which found it when last tried. After a change of scheduling the search only takes longer, and prints a new seed.
 */
export const plantedBugs = {
  "commit-before-upload": {
    seed: 2,
    edits: [
      ["core/storage/tasks/running-task.ts", "await store.put(key, path);", "store.put(key, path).catch(() => {});"],
    ],
  },
  "no-lease-check": {
    seed: 35,
    edits: [["core/catalog/leases.ts", 'if (draft.get("lease", name)?.owner !== owner) throw', "if (false) throw"]],
  },
  "delete-after-a-doubtful-commit": {
    seed: 34,
    edits: [
      [
        "core/storage/tasks/running-task.ts",
        "if (this.#uploaded.length === 0) return;",
        "return this.#resources.store.delete(this.#uploaded.map(({ key }) => key)).catch(() => {});",
      ],
    ],
  },
  "hole-starts-too-late": {
    seed: 15,
    edits: [["core/catalog/stream/after-checkpoint.ts", "seen.newest - stream.latenessMs);", "entry.newest + 1);"]],
  },
  "state-outlives-a-failed-refresh": {
    seed: 90,
    edits: [["core/operators/common/evaluation/operator-state.ts", "cache.rollback();", "continue;"]],
  },
};
