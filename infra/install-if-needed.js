// Plain JavaScript with no dependencies, since it runs before anything is installed.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`Continuum needs Node.js 20.19 or later, and this is ${process.version}.`);
  process.exit(1);
}

const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const manifests = Object.keys({ ...dependencies, ...devDependencies }).map((name) => `${name}/package.json`);
// npm writes its own lock file last, so an interrupted install lacks it.
if (![".package-lock.json", ...manifests].every((file) => existsSync(`node_modules/${file}`))) {
  console.error("Installing dependencies. This is needed only once.");
  // On Node.js 20, npm would warn that SQLite's driver asks for 22. Its binaries work on 20, and are tested there.
  const command = "npm install --include=dev --no-save --no-audit --no-fund --loglevel=error";
  process.exit(spawnSync(command, { shell: true, stdio: "inherit" }).status ?? 1);
}
