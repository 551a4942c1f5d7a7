// The package's JavaScript. Node loads a few large modules much sooner than hundreds of small ones, and every command
// pays for that. What is imported only when needed stays in a part of its own.
import { chmodSync, cpSync, rmSync } from "node:fs";
import { buildSync } from "esbuild";

const forNode = { outdir: "dist", outbase: ".", platform: "node", target: "node20.19", packages: "external" };

// SQLite's driver is built in. As a dependency, its install script would make npm warn and pnpm fail, though it has
// nothing to do where there is a binary. The driver looks for its binaries in the folder above its own code.
const sqlite = "./node_modules/@photostructure/sqlite";

for (const folder of ["dist/app/parts", "dist/app/prebuilds"]) rmSync(folder, { recursive: true, force: true });
cpSync(`${sqlite}/prebuilds`, "dist/app/prebuilds", { recursive: true });
cpSync(`${sqlite}/LICENSE`, "dist/app/prebuilds/LICENSE");
buildSync({
  ...forNode,
  entryPoints: [
    ...["app/index", "app/testing/index", "app/cli/main"].map((name) => ({ in: `${name}.ts`, out: name })),
    // Temporal is given this file by its path, which is beside the part that serves the queues.
    { in: "connectors/temporal/workflows.ts", out: "app/parts/workflows" },
  ],
  // As deep as the module that loads configs, which finds the package's entry from its own place.
  chunkNames: "app/parts/[name]-[hash]",
  alias: { "@photostructure/sqlite": `${sqlite}/dist/index.mjs` },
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
