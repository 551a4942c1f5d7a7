import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { type Command, Option } from "commander";
import type { TextOptions } from "../../../core/admin/import/read-file.ts";
import { invalid } from "../../../core/base/errors.ts";
import { explainFullDisk, isFullDisk } from "../../../core/base/full-disk.ts";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { indent, printable, shellWord } from "../output/text.ts";
import { jobNameOf, type SampledStream, sampledConfig, streamText } from "../sampled-config.ts";
import { starterFiles } from "../starter-files.ts";
import { encodingOption, quotesOption } from "./ingest.ts";

const configName = "continuum.config.ts";
const usualBrokers = ["localhost:9092"];

interface InitFlags extends TextOptions {
  readonly file?: string;
  readonly topic?: string;
  readonly brokers?: readonly string[];
}

export function addInit(program: Command, cli: Invocation): void {
  program
    .command("init")
    .summary("write a small working project")
    .description("Writes a config with one job, sample data, a package.json and a .gitignore. It overwrites nothing.")
    .argument("[folder]", "where to write them; by default here, or beside --config")
    .addOption(new Option("--file <file>", "write a stream for this file, folder or s3:// prefix").conflicts("topic"))
    .addOption(quotesOption())
    .addOption(encodingOption())
    .option("--topic <name>", "write a stream for this Kafka topic, from its newest messages")
    .option("--brokers <list>", `the topic's brokers, with commas between (default: ${usualBrokers})`, (text) =>
      text.split(",").map((broker) => broker.trim()),
    )
    .addHelpText(
      "after",
      examples("init", "init my-pipeline", "init --file orders.csv", "init --topic orders --brokers localhost:9092"),
    )
    .action((folder: string | undefined, flags: InitFlags) => init(cli, folder, flags));
}

interface InitReport {
  readonly folder: string;
  readonly created: string[];
  readonly kept: string[];
}

async function init(cli: Invocation, givenFolder: string | undefined, flags: InitFlags): Promise<void> {
  const configFile = resolve(givenFolder ?? ".", cli.options.config ?? configName);
  const hasConfig = existsSync(configFile);
  const sampled = await sample(cli, flags, hasConfig && givenFolder === undefined);
  for (const note of sampled?.notes ?? []) cli.note(printable(note));
  if (sampled && hasConfig) {
    cli.note(`${printable(basename(configFile))} was left as it is. Add this stream to it:`);
    return cli.report({ definition: streamText(sampled) }, ({ definition }) =>
      definition.split("\n").map(printable).join("\n"),
    );
  }

  const report = await writeProject(configFile, sampled, flags);
  const ignoresData = (await readFile(join(report.folder, ".gitignore"), "utf8")).includes(".continuum");
  const commands = report.created.includes(basename(configFile))
    ? firstCommands(sampled, flags, report.folder)
    : ["run --once", "status"];
  const steps = shellLines(configFile, commands);
  await cli.report(report, ({ created, kept }) =>
    [
      ...created.map((name) => `Created ${name}`),
      ...kept.map((name) => `Kept    ${name}, which was already there`),
      ...(ignoresData ? [] : ["Add .continuum/ to your .gitignore: it will hold the project's data."]),
      "\nNext:",
      indent(steps.map(printable).join("\n")),
    ].join("\n"),
  );
}

/** Writes the starter files. A sampled stream has a config of its own, and needs no sample data. */
async function writeProject(
  configFile: string,
  sampled: SampledStream | undefined,
  flags: InitFlags,
): Promise<InitReport> {
  const folder = dirname(configFile);
  const { "orders.csv": _, ...withoutData } = starterFiles(folder);
  const brokers = flags.topic === undefined ? undefined : (flags.brokers ?? usualBrokers);
  const files = sampled ? { ...withoutData, [configName]: sampledConfig(sampled, brokers) } : starterFiles(folder);
  await mkdir(folder, { recursive: true });
  const report: InitReport = { folder, created: [], kept: [] };
  for (const [usualName, text] of Object.entries(files)) {
    const name = usualName === configName ? basename(configFile) : usualName;
    if (await create(join(folder, name), text)) report.created.push(name);
    else report.kept.push(name);
  }
  return report;
}

/** What to type, from the current folder, to run some commands in the new project. */
function shellLines(configFile: string, commands: readonly string[]): string[] {
  const folder = dirname(configFile);
  const flag = basename(configFile) === configName ? "" : ` --config ${shellWord(basename(configFile))}`;
  const launcher = existsSync(join(folder, "node_modules", ".bin", "continuum")) ? "npx continuum" : "continuum";
  return [
    ...(folder === process.cwd() ? [] : [`cd ${shellWord(relative(".", folder))}`]),
    ...commands.map((command) => `${launcher} ${command}${flag}`),
  ];
}

/** With `inProject`, the config that is there says how to reach Kafka and S3. */
async function sample(
  cli: Invocation,
  { file, topic, brokers, quotes, encoding }: InitFlags,
  inProject: boolean,
): Promise<SampledStream | undefined> {
  if (brokers && topic === undefined)
    throw invalid("--brokers says where a topic is, and none is named.", "Add --topic NAME.");
  if ((quotes ?? encoding) !== undefined && file === undefined)
    throw invalid("--quotes and --encoding say how to read a file, and none is named.", "Add --file FILE.");
  const fromFile = file === undefined ? undefined : { file, quotes, encoding };
  const source = topic === undefined ? fromFile : { topic, brokers: brokers ?? usualBrokers };
  if (!source) return undefined;
  const { log, store } = inProject ? (await cli.loadProject()).config : { log: undefined, store: undefined };
  const { sampleStream } = await import("../sample-stream.ts");
  return sampleStream(source, { log: brokers ? undefined : log, store }, cli.signal);
}

function firstCommands(sampled: SampledStream | undefined, flags: InitFlags, folder: string): string[] {
  const { file, quotes, encoding } = flags;
  if (!sampled) return ["ingest orders orders.csv", "run --once", "query sales", "status"];
  const path = file === undefined || /^-$|^s3a?:/.test(file) ? file : relative(folder, file) || ".";
  const options = (quotes ? ` --quotes ${quotes}` : "") + (encoding ? ` --encoding ${shellWord(encoding)}` : "");
  const load = path === undefined ? [] : [`ingest ${sampled.name} ${shellWord(path)}${options}`];
  return [...load, "run --once", `query ${jobNameOf(sampled.name)}`, "status"];
}

/** False if the file exists, which is left as it is. */
async function create(file: string, text: string): Promise<boolean> {
  try {
    await writeFile(file, text, { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    if (isFullDisk(error)) await rm(file, { force: true });
    throw explainFullDisk(error, file);
  }
}
