import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { feedBetween } from "../../jobs/flights/feeds.ts";
import { expectedRows, expectRows, flightsFiles } from "../jobs/flights-expected.ts";
import { memoryBucket } from "./memory-bucket.ts";
import { type Toolchain, warningsIn } from "./toolchain.ts";

const day = "2013-02-01";

const configFor = (endpoint: string): string => `import { defineConfig, s3 } from "continuum-pipeline";
import { jobs } from "./jobs.ts";
const credentials = { accessKeyId: "dummy", secretAccessKey: "dummy" };
export default defineConfig({ jobs, store: s3({ bucket: "flights", endpoint: "${endpoint}", credentials }) });
`;

/**
 * In a project that has the package, puts some flights in S3 and later ones in the embedded log, computes results
 * from both, and serves them over HTTP. The first day's must be the expected ones, and nothing may warn.
 */
export async function expectFlightsToRun(toolchain: Toolchain, project: string): Promise<void> {
  const bucket = await memoryBucket();
  const bin = join(project, "node_modules", ".bin", "continuum");
  const continuum = async (command: string): Promise<string> => {
    const printed = await toolchain.run(project, bin, ...command.split(" "));
    expect(warningsIn(printed), command).toEqual([]);
    return printed.stdout;
  };
  const files = {
    ...flightsFiles("continuum.config.ts"),
    "continuum.config.ts": configFor(bucket.endpoint),
    "history.csv": feedBetween("departures-by-schedule", `${day}T00:00:00Z`, `${day}T18:00:00Z`),
    "fresh.csv": feedBetween("departures-by-schedule", `${day}T18:00:00Z`, "2013-02-03T00:00:00Z"),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);

  try {
    await continuum("ingest departures-by-schedule history.csv --archive");
    await continuum("ingest departures-by-schedule fresh.csv");
    rmSync(join(project, ".continuum", "cache"), { recursive: true });
    await expectToServe(toolchain, project, bin);
    expect(bucket.downloaded).not.toEqual([]);
  } finally {
    bucket.close();
  }
}

async function expectToServe(toolchain: Toolchain, project: string, bin: string): Promise<void> {
  const [header, ...lines] = (expectedRows()["hourly-delays"] ?? "").split("\n");
  const expected = [header, ...lines.filter((line) => line.startsWith(day))].join("\n");
  const { child, printed, ended } = toolchain.start(project, bin, "run", "--port", "0");
  const served = async (): Promise<void> => {
    const address = /http:\/\/127\.0\.0\.1:\d+/.exec(printed.stderr)?.[0];
    const response = await fetch(`${address}/v1/jobs/hourly-delays/rows?to=2013-02-02`);
    expectRows((await response.json()).rows, expected);
    expect(await (await fetch(`${address}/`)).text()).toContain("<html");
  };
  await Promise.race([vi.waitFor(served, { timeout: 120_000, interval: 250 }), ended]).finally(() => child.kill());
  expect(warningsIn(await ended)).toEqual([]);
}
