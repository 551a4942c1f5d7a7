import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, type RangeFlags, toOption } from "../options.ts";
import { addListingOptions, type ListingFlags, listingOf } from "../output/changes.ts";
import { describeAdjustments } from "../wording/seals.ts";

export function addAdjustments(program: Command, cli: Invocation): void {
  const command = program
    .command("adjustments")
    .summary("show how today's answer differs from a job's sealed rows")
    .description(
      "Compares a job's sealed rows with today's answer, and says whether records or code caused each difference.",
    )
    .argument("<job>", "the job's name")
    .addOption(fromOption())
    .addOption(toOption());
  addListingOptions(command)
    .addHelpText(
      "after",
      examples("adjustments charges", "adjustments charges --from 2026-02-01 --output february.csv"),
    )
    .action(async (job: string, flags: RangeFlags & ListingFlags) => {
      const options = { from: flags.from, to: flags.to, ...listingOf(cli, flags), signal: cli.signal };
      const report = await cli.withProject((continuum) => continuum.adjustments(job, options));
      await cli.report(report, () => describeAdjustments(job, report));
    });
}
