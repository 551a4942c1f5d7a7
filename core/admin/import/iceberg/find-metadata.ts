import { readFile } from "node:fs/promises";
import { posix } from "node:path";
import { type ContinuumError, invalid } from "../../../base/errors.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { listed } from "../match-columns.ts";
import { type Lake, withLocalCopy } from "./locations.ts";
import { isMetadata, readMetadata } from "./metadata.ts";

const hintName = "version-hint.text";
const ending = /(\.gz)?\.metadata\.json(\.gz)?$/;

export const isMetadataName = (name: string): boolean => ending.test(name);

/** The current metadata file of the table at a location, or undefined if what is there is not an Iceberg table. */
export async function findMetadata(task: SqlTask, lake: Lake, given: string): Promise<string | undefined> {
  if (/metadata\.json(\.gz)?$/.test(given) && (await lake.hasFile(given)))
    return (await isMetadata(task, lake, given)) ? given : undefined;
  for (const folder of [`${given}/metadata`, ...(posix.basename(given) === "metadata" ? [given] : [])]) {
    const all = await lake.namesIn(folder);
    const names = all.filter((name) => isMetadataName(name) && !name.startsWith(".")).sort();
    if (names.length === 0) continue;
    const hint = all.includes(hintName)
      ? await withLocalCopy(task, lake, `${folder}/${hintName}`, (path) => readFile(path, "utf8"))
      : undefined;
    const current = hint?.trim() ? hinted(names, hint.trim()) : await newest(task, lake, folder, names);
    return `${folder}/${current}`;
  }
  return undefined;
}

/** Writers name their files `v3.metadata.json` or `00003-UUID.metadata.json`. Any other name gives NaN. */
function versionOf(name: string): number {
  return Number(/^v?(\d+)(-[\da-f]{8}-|(\.gz)?\.metadata\.json)/.exec(name)?.[1]);
}

/** The hint is a version or a file's name. */
function hinted(names: readonly string[], hint: string): string {
  const ofVersion = (version: number): string[] => names.filter((name) => versionOf(name) === version);
  const isVersion = /^\d+$/.test(hint);
  let version = Number(hint);
  // The hint is written after the commit, so it may be behind.
  while (isVersion && ofVersion(version + 1).some((name) => name.startsWith("v"))) version++;
  const found = isVersion
    ? ofVersion(version)
    : names.filter((name) => [name, name.replace(ending, "")].includes(hint));
  const [only, rival] = found;
  if (only === undefined) throw undecided(`Its ${hintName} says ${listed([hint])}, and there is no such metadata file`);
  if (rival !== undefined) throw undecided(`Any of ${listed(found)} could be its current metadata file`);
  return only;
}

async function newest(task: SqlTask, lake: Lake, folder: string, names: readonly string[]): Promise<string> {
  const hasVersions = names.every((name) => !Number.isNaN(versionOf(name)));
  const ranks = hasVersions
    ? new Map(names.map((name) => [name, versionOf(name)]))
    : await updateTimes(task, lake, folder, names);
  const rankOf = (name = ""): number => ranks.get(name) ?? Number.NaN;
  const sorted = names.toSorted((a, b) => rankOf(b) - rankOf(a));
  const [first = "", second] = sorted;
  const twinAt = sorted.findIndex((name, at) => rankOf(name) === rankOf(sorted[at + 1]));
  if (twinAt === 0) throw undecided(`Both ${first} and ${second} could be its current metadata file`);
  // A table that is dropped and made again in the same folder counts its versions from the start.
  if (twinAt > 0) await updateTimes(task, lake, folder, [first, ...sorted.slice(twinAt, twinAt + 2)]);
  return first;
}

/** When each of some metadata files was written. It refuses those of different tables, which can't be compared. */
async function updateTimes(
  task: SqlTask,
  lake: Lake,
  folder: string,
  names: readonly string[],
): Promise<Map<string, number>> {
  const times = new Map<string, number>();
  const identities = new Set<string>();
  for (const name of names) {
    const { identity, updatedAt } = await readMetadata(task, lake, `${folder}/${name}`);
    identities.add(identity);
    times.set(name, updatedAt);
  }
  if (identities.size > 1) throw undecided("Its folder has the metadata files of more than one table");
  return times;
}

function undecided(problem: string): ContinuumError {
  return invalid(`${problem}.`, "Give the metadata file that the table's catalog names, in place of the folder.");
}
