import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { onTestFinished } from "vitest";

const commit = "9d865bdb9fa4b62e8774186b64fba4eb45824525";
const repository = join(import.meta.dirname, "../../..");

/** Bundles `billing-run.ts` with the first release's source, from git, and gives the file to run. */
export async function bundleFirstRelease() {
  const folder = mkdtempSync(join(tmpdir(), "continuum-first-release-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const tar = join(folder, "source.tar");
  execFileSync("git", ["archive", "--output", tar, commit, "app", "connectors", "core"], { cwd: repository });
  execFileSync("tar", ["-xf", tar], { cwd: folder });
  symlinkSync(join(repository, "node_modules"), join(folder, "node_modules"));
  await build({
    entryPoints: [join(import.meta.dirname, "../billing-run.ts")],
    alias: {
      "continuum-pipeline": join(folder, "app/index.ts"),
      "better-sqlite3": join(import.meta.dirname, "first-release-sqlite.ts"),
    },
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    splitting: true,
    outdir: folder,
    outExtension: { ".js": ".mjs" },
  });
  return join(folder, "billing-run.mjs");
}
