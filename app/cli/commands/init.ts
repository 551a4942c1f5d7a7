import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { indent, printable, shellWord } from "../output/text.ts";
import { starterFiles } from "../starter-files.ts";

const configName = "continuum.config.ts";

export function addInit(program: Command, cli: Invocation): void {
  program
    .command("init")
    .summary("write a small working project")
    .description("Writes a config with one job, sample data, a package.json and a .gitignore. It overwrites nothing.")
    .argument("[folder]", "where to write them; by default here, or beside --config")
    .addHelpText("after", examples("init", "init my-pipeline"))
    .action(async (given: string | undefined) => {
      const configFile = resolve(given ?? ".", cli.options.config ?? configName);
      const folder = dirname(configFile);
      await mkdir(folder, { recursive: true });
      const report = { folder, created: [] as string[], kept: [] as string[] };
      for (const [usual, text] of Object.entries(starterFiles(folder))) {
        const name = usual === configName ? basename(configFile) : usual;
        report[(await create(join(folder, name), text)) ? "created" : "kept"].push(name);
      }

      const ignoresData = (await readFile(join(folder, ".gitignore"), "utf8")).includes(".continuum");
      const flag = basename(configFile) === configName ? "" : ` --config ${shellWord(basename(configFile))}`;
      const commands = report.created.includes(basename(configFile))
        ? ["ingest orders orders.csv", "run --once", "query sales", "status"]
        : ["run --once", "status"];
      const launcher = existsSync(join(folder, "node_modules", ".bin", "continuum")) ? "npx continuum" : "continuum";
      const steps = [
        ...(folder === process.cwd() ? [] : [`cd ${shellWord(relative(".", folder))}`]),
        ...commands.map((command) => `${launcher} ${command}${flag}`),
      ];
      await cli.report(report, ({ created, kept }) =>
        [
          ...created.map((name) => `Created ${name}`),
          ...kept.map((name) => `Kept    ${name}, which was already there`),
          ...(ignoresData ? [] : ["Add .continuum/ to your .gitignore: it will hold the project's data."]),
          "\nNext:",
          indent(steps.map(printable).join("\n")),
        ].join("\n"),
      );
    });
}

/** False if the file exists, which is left as it is. */
async function create(file: string, text: string): Promise<boolean> {
  try {
    await writeFile(file, text, { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}
