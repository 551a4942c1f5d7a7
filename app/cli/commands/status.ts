import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { describeStatus } from "../wording/status.ts";

export function addStatus(program: Command, cli: Invocation): void {
  program
    .command("status")
    .summary("show what is complete, and what holds the rest back")
    .description(
      "Shows each job's ranges by status, what holds them back, its sinks, each stream's backlog, and any work that is failing.",
    )
    .addHelpText("after", examples("status", "status --json"))
    .action(async () => cli.report(await cli.withProject((continuum) => continuum.status()), describeStatus));
}
