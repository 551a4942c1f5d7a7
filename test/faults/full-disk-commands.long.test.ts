import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bin, Folder } from "../app/cli/command.ts";

const project = new Folder();
const small = project.file("small");
afterAll(() => project.remove());

beforeAll(async () => {
  mkdirSync(small);
  await project.text("init");
  const [header, ...lines] = readFileSync(project.file("orders.csv"), "utf8").split(/(?<=\n)/);
  project.write("many.csv", header + lines.join("").repeat(300));
  await project.text("ingest orders many.csv");
  await project.text("run --once");
});

/** Linux only: in a mount namespace of its own, `folder` is a disk of one page. */
function withSmallDisk(folder: string, command: string, input?: Buffer) {
  const script = `mount -t tmpfs -o size=4k tmpfs ${folder} && exec ${bin} ${command}`;
  const args = ["--map-root-user", "--mount", "sh", "-c", script];
  return spawnSync("unshare", args, { cwd: project.path, encoding: "utf8", input });
}

test.each([
  ["query orders --output small/orders.csv", small],
  ["query orders --output small/orders.parquet", small],
  ["query orders --format csv --output /dev/full", "/dev/full"],
  ["backup small/catalog.backup", small],
  // All of this is one write, of which the first part fits.
  ["query orders --format csv --limit 200 > small/orders.csv", "standard output"],
  ["status > /dev/full", "standard output"],
  ["tail > /dev/full", "standard output"],
  ["tail > small/records", "standard output"],
])("%s fails on a full disk, and says where and what to do", (command, place) => {
  const { status, stderr } = withSmallDisk(small, command);
  const last = stderr.trimEnd().split("\n").at(-1);
  expect([status, last]).toEqual([1, expect.stringMatching(/^error: .*room/)]);
  expect(last).toContain(place);
});

test("an ingest with no room for its scratch files names their folder", () => {
  const cache = project.file(".continuum/cache");
  const { status, stderr } = withSmallDisk(
    cache,
    "ingest orders - --again",
    gzipSync(readFileSync(project.file("many.csv"))),
  );
  expect([status, stderr]).toEqual([1, expect.stringMatching(`error: Can't write to ${cache}/.*Make room`)]);
});
