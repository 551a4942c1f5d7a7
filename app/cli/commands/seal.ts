import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples, wholeNumber } from "../options.ts";
import { describeHistory, describeSeal, describeUnseal } from "../wording/seals.ts";

export function addSeal(program: Command, cli: Invocation): void {
  program
    .command("seal")
    .summary("freeze a job's rows before a time")
    .description(
      "Freezes a job's rows before a time, which must all be complete. What would have changed them becomes an adjustment. It is safe beside a run.",
    )
    .argument("<job>", "the job's name")
    .requiredOption("--to <time>", "the first time that stays open, at the edge of a window")
    .addHelpText("after", examples("seal charges --to 2026-03-01"))
    .action(async (job: string, { to }: { readonly to: string }) => {
      const report = await cli.withProject((continuum) => continuum.seal(job, { to, signal: cli.signal }));
      await cli.report(report, () => describeSeal(job, report));
    });
}

export function addUnseal(program: Command, cli: Invocation): void {
  program
    .command("unseal")
    .summary("let a job's sealed rows change again")
    .description("Unseals a job's rows from a time on. They become today's answer, and their adjustments go.")
    .argument("<job>", "the job's name")
    .requiredOption("--from <time>", "the first time to open again, at the edge of a window")
    .addHelpText("after", examples("unseal charges --from 2026-02-01"))
    .action(async (job: string, { from }: { readonly from: string }) => {
      const report = await cli.withProject((continuum) => continuum.unseal(job, { from, signal: cli.signal }));
      await cli.report(report, () => describeUnseal(job, report));
    });
}

export function addSeals(program: Command, cli: Invocation): void {
  program
    .command("seals")
    .summary("list when a job was sealed and unsealed")
    .description("Lists each seal with its time, the job's version and a hash of its rows. --json adds the offsets.")
    .argument("<job>", "the job's name")
    .option("-n, --limit <entries>", "list only this many of the latest", wholeNumber(0))
    .addHelpText("after", examples("seals charges", "seals charges --limit 1 --json"))
    .action(async (job: string, flags: { readonly limit?: number }) => {
      const report = await cli.withProject((continuum) => continuum.seals(job, flags));
      await cli.report(report, () => describeHistory(job, report));
    });
}
