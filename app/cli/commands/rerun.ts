import type { Command } from "commander";
import type { RerunOptions } from "../../continuum.ts";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, toOption } from "../options.ts";
import { describeRerun } from "../wording/rerun.ts";

export function addRerun(program: Command, cli: Invocation): void {
  program
    .command("rerun")
    .summary("recompute a range of a job's results")
    .description(
      "Recomputes a range, widened to whole windows, and swaps it in with one commit. It is safe beside a run.",
    )
    .argument("<job>", "the job's name")
    .addOption(fromOption())
    .addOption(toOption())
    .option("--dry-run", "show what it would read and change, and change nothing")
    .option("--rollback", "let the job go back to a version that it has had before")
    .addHelpText(
      "after",
      examples("rerun delays --from 2013-02-08 --to 2013-02-09 --dry-run", "rerun delays --from now-7d"),
    )
    .action(async (job: string, flags: RerunOptions) => {
      const report = await cli.withProject((continuum) => continuum.rerun(job, { ...flags, ...cli.work }));
      await cli.report(report, describeRerun);
    });
}
