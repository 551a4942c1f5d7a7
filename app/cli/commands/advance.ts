import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";

export function addAdvance(program: Command, cli: Invocation): void {
  program
    .command("advance")
    .summary("declare that a stream has everything before a time")
    .description("Declares that the log now has everything before a time, so results up to it can become complete.")
    .argument("<stream>", "the stream's name")
    .requiredOption("--to <time>", "the new frontier; a frontier never falls")
    .addHelpText("after", examples("advance payments --to 2024-03-01T00:00:00Z", "advance payments --to now-5m"))
    .action(async (stream: string, flags: { readonly to: string }) => {
      const report = await cli.withProject((continuum) => continuum.advance(stream, flags.to));
      await cli.report(report, ({ frontier }) => `The frontier of "${stream}" is ${frontier}.`);
    });
}
