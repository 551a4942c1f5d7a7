// The package's JavaScript. Node loads a few large modules much sooner than hundreds of small ones, and every command
// pays for that. What is imported only when needed stays in a part of its own.
import { chmodSync, rmSync } from "node:fs";
import { buildSync } from "esbuild";

const forNode = { outdir: "dist", outbase: ".", platform: "node", target: "node20.19", packages: "external" };

rmSync("dist/app/parts", { recursive: true, force: true });
buildSync({
  ...forNode,
  entryPoints: [
    ...["app/index", "app/testing/index", "app/cli/main"].map((name) => ({ in: `${name}.ts`, out: name })),
    // Temporal is given this file by its path, which is beside the part that serves the queues.
    { in: "connectors/temporal/workflows.ts", out: "app/parts/workflows" },
  ],
  // As deep as the module that loads configs, which finds the package's entry from its own place.
  chunkNames: "app/parts/[name]-[hash]",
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
