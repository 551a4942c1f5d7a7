import { dirname } from "node:path";
import type { Command } from "commander";
import type { MoveReport } from "../../../core/admin/reports.ts";
import { invalid } from "../../../core/base/errors.ts";
import type { Invocation } from "../invocation.ts";
import { findConfig, loadConfig } from "../load-config.ts";
import { examples } from "../options.ts";
import { formatBytes, plural, printable } from "../output/text.ts";

export function addMove(program: Command, cli: Invocation): void {
  program
    .command("move")
    .summary("move the catalog and the store to those of another config")
    .description(
      "Copies every object, checks each copy, and fills the new catalog in one commit. The old catalog is frozen, and " +
        "nothing of it is deleted. Stop every run first. If it is cut short, run it again.",
    )
    .option("--to <file>", "the new config, whose catalog must be empty")
    .option("--undo", "let the old catalog be written again; stop all that uses the new one first")
    .addHelpText("after", examples("move --to production.config.ts"))
    .action(async ({ to, undo }: { readonly to?: string; readonly undo?: boolean }) => {
      if ((to === undefined) === (undo === undefined))
        throw invalid("move needs either --to or --undo.", "Give one of them.");
      if (to === undefined) {
        await cli.withProject((continuum) => continuum.undoMove());
        return cli.report({ undone: true }, () => "The old catalog can be written again.");
      }
      const file = findConfig(to);
      const report = await cli.withProject(async (continuum) =>
        continuum.move(await loadConfig(file), { root: dirname(file), ...cli.work }),
      );
      await cli.report(report, describeMove);
    });
}

function describeMove({ catalog, store, entries, objects, bytes }: MoveReport): string {
  return [
    `${plural(objects, "object")} (${formatBytes(bytes)}) are in ${store}.`,
    `${entries} entries are in ${catalog}.`,
    "From now on, use the new config. The old data is frozen, and can be deleted.",
  ]
    .map(printable)
    .join("\n");
}
