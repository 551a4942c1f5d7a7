import { limits } from "../../base/limits.ts";
import { timesOfRows } from "../../base/live/signed-rows.ts";
import type { SignedRow } from "../../base/live/values.ts";
import type { JobSpec } from "../../builder/job.ts";
import { removeFromChangelog } from "../../catalog/job/changelog.ts";
import { hasReaders, hasSinks, jobIn } from "../../catalog/job/read.ts";
import type { RevisionOutcome } from "../../catalog/job/transitions.ts";
import { noteResultChange, publishTick } from "../../catalog/job/transitions.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import type { TablePatch } from "../../engine/compute/pending-changes.ts";
import { encodeForChangelog } from "../../engine/compute/pending-changes.ts";
import type { Host } from "../../ports/host.ts";
import { listPatch } from "../../storage/results/changelog.ts";

/** What one tick publishes for one job. */
export interface TickPublication {
  readonly patches: readonly TablePatch[];
  readonly outcome: RevisionOutcome;
}

/** Writes a job's ticks to the catalog. */
export class TickPublisher {
  readonly #job: JobSpec;
  readonly #host: Host;
  /** The job's last changelog entry of rows, while it is small enough for the next tick to take in. */
  #open: { readonly id: string; readonly rows: readonly SignedRow[] } | undefined;

  constructor(job: JobSpec, host: Host) {
    this.#job = job;
    this.#host = host;
  }

  publish(draft: Draft, { patches, outcome }: TickPublication): void {
    const job = this.#job;
    const isForSinks = hasSinks(draft, job.name);
    const revision = jobIn(draft, job).revision + 1;
    for (const { table, rows: own } of patches) {
      // Sinks take each entry once, so theirs can't be rewritten.
      const mayStayOpen = table.name === "rows" && !isForSinks;
      const rows = mayStayOpen ? this.#withOpenEntry(draft, own) : own;
      const encoded = encodeForChangelog({ table, rows }, isForSinks, this.#host.newId());
      listPatch(draft, job.name, encoded, revision);
      if (table.name !== "rows") continue;
      this.#open = mayStayOpen && encoded.file.bytes <= limits.openPatchBytesMax ? { id: encoded.id, rows } : undefined;
      const times = hasReaders(draft, job.name) ? timesOfRows(own) : [];
      noteResultChange(draft, job.name, { times, byRecords: times });
    }
    publishTick(draft, job, outcome);
  }

  /** A view of a few groups then has one entry however long it runs, and nothing to compact. */
  #withOpenEntry(draft: Draft, rows: readonly SignedRow[]): readonly SignedRow[] {
    const open = this.#open;
    const entry = open && draft.get("changelog", open.id, this.#job.name);
    if (!open || !entry || entry.cut) return rows;
    removeFromChangelog(draft, this.#job.name, entry);
    return [...new Map([...open.rows, ...rows].map((row) => [row.id, row])).values()];
  }
}
