import { type Command, Option } from "commander";
import type { RerunOptions } from "../../continuum.ts";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, toOption } from "../options.ts";
import { addListingOptions, type ListingFlags, listingOf } from "../output/changes.ts";
import { describeRerun } from "../wording/rerun.ts";

interface Flags extends Pick<RerunOptions, "from" | "to" | "dryRun" | "diff" | "rollback">, ListingFlags {
  readonly detach?: boolean;
  /** One re-run's id, or true for all of the job's. */
  readonly cancel?: string | true;
}

export function addRerun(program: Command, cli: Invocation): void {
  const command = program
    .command("rerun")
    .summary("recompute a range of a job's results")
    .description(
      "Recomputes a range, widened to whole windows, and swaps it in with one commit. It is safe beside a run.",
    )
    .argument("<job>", "the job's name")
    .addOption(fromOption())
    .addOption(toOption())
    .option("--dry-run", "show what it would read and change, and change nothing")
    .option("--diff", "with --dry-run: list the rows that would change, before and after")
    .option("--rollback", "let the job go back to a version that it has had before")
    .option("--detach", "give it to the fleet, and exit at once")
    .addOption(
      new Option("--cancel [id]", "end the fleet's re-runs of the job, or one of them").conflicts(["from", "to"]),
    );
  addListingOptions(command)
    .addHelpText(
      "after",
      examples(
        "rerun delays --from 2013-02-08 --to 2013-02-09 --dry-run",
        "rerun delays --dry-run --diff --output changes.csv",
        "rerun delays --from now-7d",
      ),
    )
    .action((job: string, flags: Flags) => rerun(cli, job, flags));
}

async function rerun(cli: Invocation, job: string, { detach, cancel, ...flags }: Flags): Promise<void> {
  if (cancel !== undefined) {
    const ended = await cli.withProject((continuum) =>
      continuum.cancelRerun(job, cancel === true ? undefined : cancel),
    );
    return cli.report(ended, ({ cancelled }) => `Cancelled ${cancelled.join(", ")}. Nothing was changed.`);
  }
  const { from, to, dryRun, diff, rollback } = flags;
  // Without --diff, only the options that were given are passed on, to be refused.
  const listing = { ...listingOf(cli, flags), ...(!diff && { limit: flags.limit }) };
  const options = { from, to, dryRun, diff, rollback, ...listing, ...cli.work };
  if (detach) {
    const started = await cli.withProject((continuum) => continuum.startRerun(job, options));
    return cli.report(started, ({ id }) => `Re-run ${id} has started. "continuum status" shows its progress.`);
  }
  const report = await cli.withProject((continuum, { config, file }) =>
    continuum.rerun(job, { ...options, parallel: { configFile: file, processes: config.threads } }),
  );
  await cli.report(report, describeRerun);
}
