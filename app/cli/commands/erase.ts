import type { Command } from "commander";
import { conditionsOf } from "../../conditions.ts";
import type { EraseOptions } from "../../continuum.ts";
import type { Invocation } from "../invocation.ts";
import { examples, repeated } from "../options.ts";
import { describeErasure } from "../wording/erase.ts";
import { decimalOption, encodingOption, quotesOption } from "./ingest.ts";

interface Flags extends Omit<EraseOptions, "where"> {
  readonly where?: readonly string[];
}

export function addErase(program: Command, cli: Invocation): void {
  program
    .command("erase")
    .summary("remove a person's records for good")
    .description(
      "Removes the matching records from a stream or table and from all that was computed from them, and drops any that " +
        "come later. Without --yes it shows what it would do. It is safe beside a run.",
    )
    .argument("<stream>", "the stream or table")
    .option(
      "--where <column=value>",
      "a column, or any field of the messages; repeat it for more values, or for more columns that must all match",
      repeated,
    )
    .option(
      "--file <path>",
      "values, as a file that ingest could read, or one to a line; - is standard input",
      repeated,
    )
    .option("--column <name>", "the column that the file has values of; repeat it if each row has several", repeated)
    .addOption(decimalOption())
    .addOption(quotesOption())
    .addOption(encodingOption())
    .option("--sealed", "change sealed rows too")
    .option("--yes", "do it; this can't be undone")
    .addHelpText(
      "after",
      examples(
        "erase orders --where customer=4711",
        "erase orders --where email=ann@example.com --yes",
        "erase orders --file requests.csv --column customer --yes",
      ),
    )
    .action(async (stream: string, flags: Flags) => {
      const { file, column, decimal, quotes, encoding, sealed, yes } = flags;
      const where = conditionsOf(flags.where ?? [], "--where");
      const options = { where, file, column, decimal, quotes, encoding, sealed, yes };
      const report = await cli.withProject((continuum) => continuum.erase(stream, { ...options, ...cli.work }));
      await cli.report(report, describeErasure);
    });
}
