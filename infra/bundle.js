// The package's JavaScript. Node loads a few large modules much sooner than hundreds of small ones, and every command
// pays for that. What is imported only when needed stays in a part of its own.
import { chmodSync, cpSync, rmSync } from "node:fs";
import { build, buildSync } from "esbuild";

const forNode = { outdir: "dist", outbase: ".", platform: "node", target: "node20.19", packages: "external" };

// SQLite's driver is built in. As a dependency, its install script would make npm warn and pnpm fail, though it has
// nothing to do where there is a binary. The driver looks for its binaries in the folder above its own code.
const sqlite = "./node_modules/@photostructure/sqlite";

// Every command needs these two, and loading their 250 files one by one would be a fifth of a short one. They stay
// among the dependencies for their types.
const zod = "./node_modules/zod";
const duckDb = "./node_modules/@duckdb/node-api";
// DuckDB's code is CommonJS, and loads its native library with require().
const defineRequire = `import { createRequire as requireFrom } from "node:module";
const require = requireFrom(import.meta.url);`;

for (const folder of ["dist/app/parts", "dist/app/prebuilds"]) rmSync(folder, { recursive: true, force: true });
cpSync(`${sqlite}/prebuilds`, "dist/app/prebuilds", { recursive: true });
cpSync(`${sqlite}/LICENSE`, "dist/app/prebuilds/LICENSE");
cpSync(`${zod}/LICENSE`, "dist/app/parts/LICENSE.zod");
cpSync(`${duckDb}/LICENSE`, "dist/app/parts/LICENSE.duckdb");
await build({
  ...forNode,
  entryPoints: [
    "app/index.ts",
    "app/testing/index.ts",
    "app/cli/main.ts",
    "app/cli/key-group-main.ts",
    "app/cli/sandbox-main.ts",
  ],
  // As deep as the module that loads configs, which finds the package's entry from its own place.
  chunkNames: "app/parts/[name]-[hash]",
  alias: {
    "@photostructure/sqlite": `${sqlite}/dist/index.mjs`,
    zod: `${zod}/index.js`,
    "@duckdb/node-api": `${duckDb}/lib/index.js`,
  },
  banner: { js: defineRequire },
  bundle: true,
  splitting: true,
  format: "esm",
});

// A thread starts sooner, and holds less, with only its own code than with the parts that it would share. Bundling
// turns constants into variables, which slows its inner loops, unless `minifySyntax` puts their values in their place.
buildSync({
  ...forNode,
  entryPoints: ["app/cli/spool-thread-main.ts"],
  bundle: true,
  format: "esm",
  minifySyntax: true,
});

// Temporal is given this file by its path, which is beside the part that serves the queues. It runs the file in a
// sandbox that has none of Node's modules.
buildSync({
  ...forNode,
  entryPoints: [{ in: "connectors/temporal/workflows.ts", out: "app/parts/workflows" }],
  bundle: true,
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
