// What the compiler leaves to do: the command's mode, and the console as the three files that a browser loads.
import { chmodSync } from "node:fs";
import { buildSync } from "esbuild";

chmodSync("dist/app/cli/bin.cjs", 0o755);
buildSync({
  entryPoints: ["console.tsx", "console.css", "index.html"].map((file) => `app/console/${file}`),
  loader: { ".html": "copy" },
  outdir: "dist/app/console",
  bundle: true,
  minify: true,
  target: "es2022",
});
