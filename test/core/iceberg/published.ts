import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Continuum } from "continuum-pipeline";
import { expect } from "vitest";
import { type Project, testProject } from "../project.ts";
import { during, hour, hourly } from "../readings.ts";
import { type PlainTable, readPlainly } from "./plain-reader.ts";
import { asQueried, queried } from "./queried.ts";

export const minuteMs = 60_000;
export const late = { sensor: "late", value: 100, at: hour(0.5) };

export async function afterThreeHours(options = {}) {
  const project = await testProject({ jobs: [hourly()], iceberg: true, ...options });
  await project.app.append("readings", during(0, 3));
  await project.run();
  return project;
}

/** The Iceberg table of a stream or job, as it is now published. */
export async function published(app: Continuum, name: string, snapshotId?: string): Promise<PlainTable> {
  return readPlainly((await app.catalog(name)).iceberg.metadataLocation, snapshotId);
}

export async function expectToEqualQuery(app: Continuum, ...names: string[]): Promise<void> {
  for (const name of names)
    expect(asQueried(name, (await published(app, name)).rows), name).toEqual(await queried(app, name));
}

/** The paths of the objects in a folder of a project's store. */
export function objectsIn({ directory }: Pick<Project, "directory">, folder: string): string[] {
  const entries = readdirSync(join(directory, "store"), { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  return paths.filter((path) => path.startsWith(join(directory, "store", folder))).sort();
}
