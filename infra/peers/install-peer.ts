import { readFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { installFromMaven, installOnce, requireJava, run } from "../services/programs.ts";
import { home } from "../services/settings.ts";

/** Each peer's Java classes, of which the first is the program. */
const drivers = {
  flink: ["FlinkDriver", "FlinkFunctions"],
  "kafka-streams": ["KafkaStreamsDriver", "KafkaStreamsBacklog"],
  spark: ["SparkDriver"],
} as const;
const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

/** Fetches a peer's jars and compiles its driver, unless that is done. Gives the arguments with which Java runs it. */
export async function installPeer(name: keyof typeof drivers): Promise<string[]> {
  await requireJava();
  const jars = join(home, "programs", name);
  const classes = join(home, "programs", `${name}-driver`);
  await installFromMaven(jars, beside(`${name}.pom.xml`));
  const sources = [...drivers[name], "Requests"].map((source) => beside(`${source}.java`));
  const recipe = (await Promise.all(sources.map((source) => readFile(source, "utf8")))).join("");
  const args = ["-proc:none", "-cp", join(jars, "*"), "-d", classes, ...sources];
  await installOnce(classes, recipe, () => run({ command: "javac", args }));
  return ["-cp", [classes, join(jars, "*")].join(delimiter), drivers[name][0]];
}
