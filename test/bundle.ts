import { readFile, symlink } from "node:fs/promises";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const path = (relative: string): string => fileURLToPath(new URL(`../${relative}`, import.meta.url));

export interface BundleOptions {
  /** Each is a file, some text in it, and what to put in its place. */
  readonly edits?: readonly string[][];
  /** Loads at the start what is usually loaded only when needed, such as the clients of S3 and Temporal. */
  readonly isEager?: boolean;
}

/**
 * Bundles a script and the source that it imports into `folder`, and gives the file to run. That starts several times
 * sooner than the source does through a loader.
 */
export async function bundle(
  script: URL,
  folder: string,
  { edits = [], isEager }: BundleOptions = {},
): Promise<string> {
  // The engine looks beside the nearest package.json for the scripts of its threads and child processes.
  for (const name of ["node_modules", "package.json", "dist"]) await symlink(path(name), join(folder, name));
  const edited = new Map<string, string>();
  for (const [file, text, replacement] of edits) {
    const source = await readFile(path(file), "utf8");
    if (!source.includes(text)) throw new Error(`${file} no longer has the text: ${text}`);
    edited.set(path(file), source.replace(text, replacement));
  }
  const load = ({ path: file }) => (edited.has(file) ? { contents: edited.get(file), loader: "ts" } : undefined);
  await build({
    // A worker gives Temporal the workflows by their path, which it takes to be beside its own code.
    entryPoints: [fileURLToPath(script), path("connectors/temporal/workflows.ts")],
    entryNames: "[name]",
    alias: { "continuum-pipeline": path("app/index.ts") },
    plugins: [{ name: "edits", setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) }],
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    splitting: !isEager,
    outdir: folder,
    outExtension: { ".js": ".mjs" },
  });
  return join(folder, `${basename(script.pathname, ".ts")}.mjs`);
}
