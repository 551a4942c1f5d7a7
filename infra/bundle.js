// The package's JavaScript. Node loads a few large modules much sooner than hundreds of small ones, and every command
// pays for that. What is imported only when needed stays in a part of its own.
import { chmodSync, cpSync, rmSync } from "node:fs";
import duckDb from "@duckdb/node-api";
import { build, buildSync } from "esbuild";

const forNode = { outdir: "dist", outbase: ".", platform: "node", target: "node20.19", packages: "external" };

// SQLite's driver is built in. As a dependency, its install script would make npm warn and pnpm fail, though it has
// nothing to do where there is a binary. The driver looks for its binaries in the folder above its own code.
const sqlite = "./node_modules/@photostructure/sqlite";

// To import a CommonJS package, Node first reads all of it for the names that it exports. For DuckDB's 150 files that
// takes as long as running them, and require() does without it.
const duckDbNames = Object.keys(duckDb).filter((name) => name !== "default");
const requireDuckDb = {
  name: "require-duckdb",
  setup(bundler) {
    bundler.onResolve({ filter: /^@duckdb\/node-api$/ }, ({ path }) => ({ path, namespace: "required" }));
    bundler.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `import { createRequire } from "node:module";
        export const { ${duckDbNames} } = createRequire(import.meta.url)("${path}");`,
    }));
  },
};

for (const folder of ["dist/app/parts", "dist/app/prebuilds"]) rmSync(folder, { recursive: true, force: true });
cpSync(`${sqlite}/prebuilds`, "dist/app/prebuilds", { recursive: true });
cpSync(`${sqlite}/LICENSE`, "dist/app/prebuilds/LICENSE");
await build({
  ...forNode,
  entryPoints: [
    ...["app/index", "app/testing/index", "app/cli/main"].map((name) => ({ in: `${name}.ts`, out: name })),
    // Temporal is given this file by its path, which is beside the part that serves the queues.
    { in: "connectors/temporal/workflows.ts", out: "app/parts/workflows" },
  ],
  // As deep as the module that loads configs, which finds the package's entry from its own place.
  chunkNames: "app/parts/[name]-[hash]",
  alias: { "@photostructure/sqlite": `${sqlite}/dist/index.mjs` },
  plugins: [requireDuckDb],
  bundle: true,
  splitting: true,
  format: "esm",
});

buildSync({ ...forNode, entryPoints: ["app/cli/bin.cts"], outExtension: { ".js": ".cjs" } });
chmodSync("dist/app/cli/bin.cjs", 0o755);

buildSync({
  entryPoints: ["console.tsx", "console.css", "index.html"].map((file) => `app/console/${file}`),
  loader: { ".html": "copy" },
  outdir: "dist/app/console",
  bundle: true,
  minify: true,
  target: "es2022",
});
