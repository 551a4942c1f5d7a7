import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, type RangeFlags, toOption, wholeNumber } from "../options.ts";
import { describeCatalog } from "../wording/catalog.ts";

interface Flags extends RangeFlags {
  readonly files?: boolean;
  readonly accept?: boolean;
  readonly partition?: number;
}

export function addCatalog(program: Command, cli: Invocation): void {
  program
    .command("catalog")
    .summary("show which tier holds which time range")
    .description(
      "Shows which tier holds which time range of a stream, and the offsets that neither holds. With iceberg in the config, it also shows where a stream's or a job's Iceberg table is.",
    )
    .argument("<stream>", "the stream's name, or with iceberg a job's")
    .addOption(fromOption())
    .addOption(toOption())
    .option("--files", "list the live segments too")
    .option("--accept", "retire lost and skipped holes from status; they stay on record")
    .option("--partition <number>", "accept only this partition's holes", wholeNumber(0))
    .addHelpText(
      "after",
      examples("catalog departures", "catalog departures --files --json", "catalog departures --accept --partition 2"),
    )
    .action(async (stream: string, flags: Flags) => {
      await cli.report(await cli.withProject((continuum) => continuum.catalog(stream, flags)), describeCatalog);
    });
}
