import { readFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { installFromMaven, installOnce, requireJava, run } from "../services/programs.ts";
import { home } from "../services/settings.ts";

const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

/** Fetches Debezium's jars and compiles its driver, unless that is done. Gives the arguments for Java to run it. */
export async function installDebezium(): Promise<string[]> {
  await requireJava();
  const jars = join(home, "programs", "debezium");
  const classes = join(home, "programs", "debezium-driver");
  await installFromMaven(jars, beside("pom.xml"));
  const source = beside("CaptureToKafka.java");
  const args = ["-proc:none", "-cp", join(jars, "*"), "-d", classes, source];
  await installOnce(classes, await readFile(source, "utf8"), () => run({ command: "javac", args }));
  return ["-cp", [classes, join(jars, "*")].join(delimiter), "CaptureToKafka"];
}
