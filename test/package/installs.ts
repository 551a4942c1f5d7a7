import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "continuum-package-"));
const installed = join(scratch, "node_modules", "continuum-pipeline");
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const env = { ...process.env, npm_config_update_notifier: "false", npm_config_better_sqlite3_local_prebuilds: scratch };

// better-sqlite3 is offered the checkout's binary. If it wants another that it can't fetch, it compiles for minutes.
beforeAll(async () => {
  const sqlite = join(checkout, "node_modules", "better-sqlite3");
  const { version } = JSON.parse(readFileSync(join(sqlite, "package.json"), "utf8"));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}`;
  await run(sqlite, "tar", "-czf", join(scratch, `${name}.tar.gz`), "build/Release/better_sqlite3.node");
});

async function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

const typeChecks = `import { stream, t } from "continuum-pipeline";
export * as testing from "continuum-pipeline/testing";
const ticks = stream("ticks", { columns: { at: t.timestamp(), size: t.int() }, time: "at" });
ticks.where((tick) => tick.size.gt(1));
// @ts-expect-error This would compile if the types had decayed to any.
ticks.where((tick) => tick.sise.gt(1));
`;

/** Both installs share a folder, and so their dependencies. The package itself is removed in between. */
async function expectWorkingInstall(source: string, name: string): Promise<void> {
  for (const path of [installed, join(scratch, "package-lock.json")]) rmSync(path, { recursive: true, force: true });
  writeFileSync(join(scratch, "package.json"), JSON.stringify({ private: true, type: "module" }));
  await run(scratch, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", source);

  const project = join(scratch, name);
  mkdirSync(project);
  const continuum = (...args: string[]) => run(project, join(scratch, "node_modules", ".bin", "continuum"), ...args);
  await continuum("init");
  await continuum("run", "--once");
  await continuum("ingest", "orders", "orders.csv");
  await continuum("run", "--once");
  expect(JSON.parse(await continuum("query", "sales", "--json")).rows).toHaveLength(4);
  await run(project, "node", "--input-type=module", "-e", 'import "continuum-pipeline/testing";');

  writeFileSync(join(project, "checks.ts"), typeChecks);
  const compilerOptions = { strict: true, module: "nodenext", target: "es2023", noEmit: true, skipLibCheck: true };
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  await run(project, join(checkout, "node_modules", ".bin", "tsc"), "-p", ".");
}

test("it installs from npm pack", async () => {
  await run(checkout, "npm", "pack", "--pack-destination", scratch);
  const { name, version } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
  await expectWorkingInstall(join(scratch, `${name}-${version}.tgz`), "packed");
});

test("it installs from a git URL, which has no build in it", async () => {
  const commit = (await run(checkout, "git", "rev-parse", "HEAD")).trim();
  await expectWorkingInstall(`git+${pathToFileURL(checkout)}#${commit}`, "cloned");
});
