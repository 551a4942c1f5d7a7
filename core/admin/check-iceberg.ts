import { isKind } from "../base/errors.ts";
import type { StoredFile } from "../catalog/entries.ts";
import { type IcebergTableEntry, isInIcebergFolder } from "../catalog/iceberg-tables.ts";
import { unguarded } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { dropTable, readJson } from "../iceberg/publish.ts";
import type { DataFile, TableState } from "../iceberg/state.ts";
import { publishedTable } from "../iceberg/tables.ts";
import type { ReadTask } from "../storage/tasks/task.ts";
import { storedProblem } from "./check-objects.ts";
import { type Finding, repairCommand } from "./finding.ts";
import type { VerifyContext } from "./verify.ts";

/** Checks the files of each Iceberg table's current snapshot against their hashes. Segments are checked as the archive. */
export async function checkIcebergTables(
  context: VerifyContext,
  task: ReadTask,
  snapshot: Snapshot,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const entry of snapshot.all("icebergTable").filter(({ id }) => publishedTable(snapshot, context.store, id))) {
    const problem = await firstProblem(context, task, entry);
    if (problem === undefined) continue;
    findings.push({
      kind: "object",
      source: entry.id.slice(entry.id.indexOf("/") + 1),
      problem,
      remedy: `It is part of an Iceberg table. Put it back, or run ${repairCommand} to have the next run publish that anew.`,
      unreadable: [],
      async repair() {
        await dropTable(context, entry.id, unguarded);
        return "Its Iceberg table was dropped, and the next run publishes it anew.";
      },
    });
  }
  return findings;
}

async function firstProblem(
  { files }: VerifyContext,
  task: ReadTask,
  entry: IcebergTableEntry,
): Promise<string | undefined> {
  try {
    for await (const file of ownFiles(task, entry)) {
      const problem = await storedProblem(files, task.signal, file);
      if (problem !== undefined) return problem;
    }
    return undefined;
  } catch (error) {
    if (isKind(error, "damaged")) return error.problem;
    throw error;
  }
}

async function* ownFiles(task: ReadTask, entry: IcebergTableEntry): AsyncIterable<StoredFile> {
  yield* [entry.metadata, entry.state];
  const { snapshots, groups } = await readJson<TableState>(task, entry.state);
  yield* snapshots.slice(-1).flatMap(({ manifestList, removals }) => [manifestList, ...removals]);
  for (const { page, manifests } of groups) {
    yield* [page, ...manifests.map(({ file }) => file)];
    for (const { file, deletes } of (await task.pages.read(page)) as readonly DataFile[]) {
      if (isInIcebergFolder(file.key)) yield file;
      if (deletes) yield deletes.file;
    }
  }
}
