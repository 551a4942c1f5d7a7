import type { Command } from "commander";
import type { TakeoverReport } from "../../../core/admin/reports.ts";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { plural, printable } from "../output/text.ts";

export function addTakeover(program: Command, cli: Invocation): void {
  program
    .command("takeover")
    .summary("have a job feed another job's tables, topics and effects")
    .description(
      "Moves to a job the sinks that it shares with an older one. Each table and topic goes from the old rows to the new in one transaction. It is safe beside a run.",
    )
    .argument("<job>", "the new job's name")
    .requiredOption("--from <job>", "the job that feeds those sinks now")
    .option("--force", "go ahead though readers would lose columns or rows, or an effect would miss calls")
    .addHelpText("after", examples("takeover totals-v2 --from totals", "takeover totals --from totals-v2"))
    .action(async (job: string, flags: { readonly from: string; readonly force?: boolean }) => {
      const options = { from: flags.from, force: flags.force, signal: cli.work.signal };
      await cli.report(await cli.withProject((continuum) => continuum.takeover(job, options)), describeTakeover);
    });
}

function describeTakeover({ job, from, sinks, left }: TakeoverReport): string {
  const refusing = sinks.filter(({ rejected }) => rejected > 0);
  const lines = [
    `"${job}" now feeds ${sinks.map(({ name }) => name).join(", ")}, in place of "${from}".`,
    ...refusing.map(
      ({ name, rejected }) => `${name} refused ${plural(rejected, "row")}. See "continuum rejects ${job}".`,
    ),
    ...(left.length > 0 ? [`"${from}" still feeds ${left.join(", ")}.`] : []),
    `To go back, run "continuum takeover ${from} --from ${job}".`,
  ];
  return lines.map(printable).join("\n");
}
