import { mkdir, readFile, readlink, rm, symlink } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { installFromConda, installFromMaven, installOnce, requireJava, run } from "../services/programs.ts";
import type { Launch } from "../services/service.ts";
import { home } from "../services/settings.ts";

const programs = join(home, "programs");
const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

/** Fetches Python and an engine's packages, unless that is done. Says how to run a Python that has them. */
export async function installPythonEngine(name: "pyiceberg" | "duckdb"): Promise<Launch> {
  const command = join(programs, "python", "bin", "python");
  const packages = join(programs, `python-${name}`);
  const requirements = beside(`${name}.requirements.txt`);
  const pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--no-compile"];
  const args = [...pip, "--target", packages, "--requirement", requirements];
  await alone("python", async () => {
    await installFromConda(join(programs, "python"), "python=3.12");
    await installOnce(packages, await readFile(requirements, "utf8"), () => run({ command, args }));
  });
  const env = { PYTHONPATH: packages, PYTHONNOUSERSITE: "1", PYTHONPYCACHEPREFIX: join(programs, "python-cache") };
  return { command, args: [], env };
}

/** Fetches the jars of Spark and Iceberg and compiles the driver, unless that is done. Gives Java's arguments. */
export async function installSpark(): Promise<string[]> {
  await requireJava();
  const jars = join(programs, "spark-iceberg");
  const classes = join(programs, "spark-iceberg-driver");
  const source = beside("SparkIceberg.java");
  const args = ["-proc:none", "-cp", join(jars, "*"), "-d", classes, source];
  await alone("spark-iceberg", async () => {
    await installFromMaven(jars, beside("spark.pom.xml"));
    await installOnce(classes, await readFile(source, "utf8"), () => run({ command: "javac", args }));
  });
  return ["-cp", [classes, join(jars, "*")].join(delimiter), "SparkIceberg"];
}

/** Test files run in several processes, and each may be the first to need an engine. The lock names its holder. */
async function alone(name: string, install: () => Promise<void>): Promise<void> {
  const lock = join(programs, `${name}.lock`);
  await mkdir(programs, { recursive: true });
  while (!(await take(lock))) await sleep(200);
  await install().finally(() => rm(lock, { force: true }));
}

async function take(lock: string): Promise<boolean> {
  try {
    await symlink(String(process.pid), lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  const holder = await readlink(lock).catch(() => undefined);
  if (holder !== undefined && !isRunning(Number(holder))) await rm(lock, { force: true });
  return false;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
