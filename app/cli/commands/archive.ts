import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { table } from "../output/table.ts";
import { formatCount } from "../output/text.ts";

export function addArchive(program: Command, cli: Invocation): void {
  program
    .command("archive")
    .summary("move everything read so far into Parquet")
    .description("Archives everything read so far, without waiting for segments to fill.")
    .argument("[stream]", "only this stream")
    .option("--trim", "then drop it from the embedded log; Kafka is never trimmed")
    .addHelpText("after", examples("archive", "archive departures --trim"))
    .action(async (stream: string | undefined, { trim }: { readonly trim?: boolean }) => {
      const report = await cli.withProject((continuum) => continuum.archive({ stream, trim, ...cli.work }));
      await cli.report(report, ({ streams }) =>
        table(
          ["stream", "archived", "log"],
          streams.map(({ name, archived, trimmed }) => [name, formatCount(archived), trimmed ? "trimmed" : "kept"]),
        ),
      );
    });
}
