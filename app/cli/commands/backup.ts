import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { plural, printable } from "../output/text.ts";

export function addBackup(program: Command, cli: Invocation): void {
  program
    .command("backup")
    .summary("copy the catalog to a file")
    .description(
      "Writes a consistent copy of the catalog, and keeps the objects that it lists from being swept. " +
        "It is safe beside a run. The store and the log are not copied.",
    )
    .argument("<file>", "the file to write")
    .option("--keep <duration>", "how long the sweeper leaves its objects alone (default: 7d)")
    .addHelpText("after", examples("backup catalog.backup", "backup monthly.backup --keep 35d"))
    .action(async (file: string, flags: { readonly keep?: string }) => {
      await cli.report(
        await cli.withProject((continuum) => continuum.backup(file, flags)),
        ({ takenAt, objects, keptUntil }) =>
          `Wrote the catalog as of ${takenAt} to ${printable(file)}.\nIt lists ${plural(objects, "object")}, kept until ${keptUntil}.`,
      );
    });
}
