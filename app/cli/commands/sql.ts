import { text } from "node:stream/consumers";
import { type Command, Option } from "commander";
import type { IncompleteRange } from "../../../core/serving/sql/table-reads.ts";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { addOutputOptions, type OutputFlags, outputOf, printResult } from "../output/result.ts";
import { plural } from "../output/text.ts";

interface Flags extends OutputFlags {
  readonly require?: "complete";
}

export function addSql(program: Command, cli: Invocation): void {
  const command = program
    .command("sql")
    .summary("answer one SELECT over streams, tables and jobs' results")
    .description(
      "Answers one SELECT, in DuckDB's SQL, from one snapshot of the log and the archive. Streams, tables and jobs go by their names, and times are in UTC. It fetches only the files that its conditions on time allow.",
    )
    .argument("<query>", "one SELECT, or - to read it from standard input")
    // A query that begins with a comment looks like an option, but no option has a second line.
    .allowUnknownOption(process.argv.some((argument) => /^--.*\r?\n/.test(argument)))
    .addOption(new Option("--require <status>", "exit with 3 unless all that it reads has it").choices(["complete"]));
  addOutputOptions(command)
    .addHelpText(
      "after",
      examples(
        `sql "select region, count(*) from orders where at > now() - interval '1 hour' group by all"`,
        `sql "from orders where at::date = '2026-03-01'" --require complete --output day.parquet`,
        `sql "describe orders"`,
      ),
    )
    .action(async (query: string, flags: Flags) => sql(cli, query === "-" ? await text(process.stdin) : query, flags));
}

async function sql(cli: Invocation, query: string, flags: Flags): Promise<void> {
  const output = outputOf(cli, flags);
  await cli.withProject(async (_, { opened }) => {
    const { sqlResult } = await import("../../operations/sql.ts");
    let incomplete: readonly IncompleteRange[] = [];
    const result = sqlResult(opened, query, { require: flags.require, signal: cli.signal }, (ranges) => {
      incomplete = ranges;
    });
    // They go after the rows, where they won't scroll away, and even if the reader of those has left.
    await printResult(cli, result, output).finally(() => {
      for (const line of describeIncomplete(incomplete)) cli.note(line);
    });
  });
}

/** A line for each status of each source. */
function describeIncomplete(ranges: readonly IncompleteRange[]): string[] {
  const isAlike = (a: IncompleteRange, b: IncompleteRange): boolean => a.source === b.source && a.status === b.status;
  return ranges.flatMap((range) => {
    const [first, ...others] = ranges.filter((other) => isAlike(range, other));
    if (first !== range) return [];
    if (range.from === range.to) return `Not complete: "${range.source}" has no records yet.`;
    // A query's range may have no end, and all that follows a provisional time is provisional too.
    if (range.status === "provisional") return `Not complete: "${range.source}" is provisional from ${range.from} on.`;
    const more = others.length > 0 ? `, and in ${plural(others.length, "later range")}` : "";
    return `Not complete: "${range.source}" is ${range.status} from ${range.from} to ${range.to}${more}.`;
  });
}
