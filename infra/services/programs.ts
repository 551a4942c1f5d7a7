import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { ContinuumError, invalid } from "../../core/base/errors.ts";
import type { Launch } from "./service.ts";

const remedies: Readonly<Record<string, string>> = {
  java: "Install a JDK, version 17 or later (Debian: apt install openjdk-17-jdk-headless; macOS: brew install openjdk).",
  javac: "It comes with Java: add the JDK's bin folder to PATH.",
  keytool: "It comes with Java: add the JDK's bin folder to PATH.",
  mvn: "Install Maven (Debian: apt install maven; macOS: brew install maven).",
  micromamba: "Install it as the Mamba documentation describes (macOS: brew install micromamba).",
};

/** Runs a program to its end and gives what it printed. */
export function run({ command, args, env, ...options }: Launch): Promise<string> {
  return new Promise((resolve, reject) => {
    const settings = { ...options, env: { ...process.env, ...env }, maxBuffer: 1 << 26 };
    execFile(command, args, settings, (error, stdout, stderr) => {
      if (!error) return resolve(stdout + stderr);
      const remedy = remedies[command];
      if (error.code === "ENOENT" && remedy) return reject(invalid(`${command} is not on the PATH.`, remedy));
      const output = (stdout + stderr).trim().slice(-2000) || error.message;
      const problem = `${basename(command)} failed:\n${output}\n`;
      reject(new ContinuumError("unavailable", { problem, remedy: "Fix that, then try again.", cause: error }));
    });
  });
}

export async function requireJava(): Promise<void> {
  const major = Number(/version "(\d+)/.exec(await run({ command: "java", args: ["-version"] }))?.[1]);
  if (!(major >= 17)) throw invalid("Kafka needs Java 17 or later, and java is older.", remedies.java ?? "");
}

/** The recipe is written last, so an interrupted or outdated install is done again. */
export async function installOnce(folder: string, recipe: string, install: () => Promise<unknown>): Promise<void> {
  const marker = join(folder, ".installed");
  if (existsSync(marker) && (await readFile(marker, "utf8")) === recipe) return;
  console.error(`Installing ${basename(folder)}...`);
  await rm(folder, { recursive: true, force: true });
  await mkdir(dirname(folder), { recursive: true });
  await install();
  await writeFile(marker, recipe);
}

/** Puts the jars that a POM names, and all that they need, in a folder. */
export async function installFromMaven(folder: string, pom: string): Promise<void> {
  const goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";
  const args = ["-B", "-q", "-f", pom, goal, "-DincludeScope=runtime", `-DoutputDirectory=${folder}`];
  await installOnce(folder, await readFile(pom, "utf8"), () => run({ command: "mvn", args }));
}

let condaTurn: Promise<unknown> = Promise.resolve();

export function installFromConda(folder: string, spec: string): Promise<void> {
  const args = ["create", "--yes", "--quiet", "--prefix", folder, "--override-channels", "-c", "conda-forge", spec];
  return installOnce(folder, spec, () => {
    // One at a time, since they share a package cache.
    const done = condaTurn.then(() => run({ command: "micromamba", args }));
    condaTurn = done.catch(() => {});
    return done;
  });
}

export async function emptyFolder(folder: string): Promise<string> {
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  return folder;
}
