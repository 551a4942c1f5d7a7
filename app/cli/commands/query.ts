import { type Command, Option } from "commander";
import { invalid } from "../../../core/base/errors.ts";
import type { Explanation } from "../../../core/serving/reports/site-reports.ts";
import { whereOf } from "../../conditions.ts";
import type { NotedQueryOptions } from "../../operations/queries.ts";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, type RangeFlags, repeated, toOption, wholeNumber } from "../options.ts";
import { addOutputOptions, type OutputFlags, outputOf, printResult } from "../output/result.ts";
import { printable } from "../output/text.ts";
import { describeExplanation } from "../wording/explanation.ts";
import { runHint } from "../wording/status.ts";

interface Flags extends RangeFlags, OutputFlags {
  readonly at?: string;
  readonly where?: readonly string[];
  readonly require?: "complete";
  readonly limit?: number;
  readonly explain?: boolean;
}

export function addQuery(program: Command, cli: Invocation): void {
  const command = program
    .command("query")
    .summary("print a job's results, a stream's records or a table's rows")
    .description(
      "Prints a job's results, a stream's records or a table's current rows, in time order, from whichever tiers hold them.",
    )
    .argument(
      "<name>",
      "a job, a stream or a table; at a site, also one of its queries, SITE/EXPORT, or SITE,SITE/EXPORT",
    )
    .addOption(fromOption())
    .addOption(toOption())
    .option("--at <time>", "for a table: its rows as they were at this time")
    .option(
      "--where <column=value>",
      "only rows with this value, which may be null; repeat it for more values, or for more columns that must all match",
      repeated,
    )
    .addOption(new Option("--require <status>", "exit with 3 unless the whole range has it").choices(["complete"]))
    .option("-n, --limit <rows>", "stop after this many rows", wholeNumber(0))
    .option("--explain", "for a query over sites: run it, and show what moved where, in place of its rows");
  addOutputOptions(command)
    .addHelpText(
      "after",
      examples(
        "query delays --from now-2h",
        "query delays --from 2013-02-08 --to 2013-02-09 --require complete --output day.csv",
        "query delays --where origin=JFK --where origin=LGA --limit 10",
        "query prices --at 2026-03-01T10:30",
        "query departures --format jsonl | head",
      ),
    )
    .action((name: string, flags: Flags) => (flags.explain ? explain : query)(cli, name, flags));
}

async function explain(cli: Invocation, name: string, { from, to, where = [], require }: Flags): Promise<void> {
  const explanations: Explanation[] = [];
  const options = {
    from,
    to,
    where: whereOf(where, "--where"),
    require,
    limit: 0,
    signal: cli.signal,
    onExplain: (found: Explanation) => explanations.push(found),
  };
  await cli.withProject((continuum) => continuum.query(name, options));
  const explanation = explanations.at(-1);
  if (!explanation)
    throw invalid(`"${name}" is all here, so there is nothing to explain.`, "Use --explain with a query over sites.");
  await cli.report(explanation, describeExplanation);
}

async function query(cli: Invocation, name: string, flags: Flags): Promise<void> {
  const output = outputOf(cli, flags);
  const options: NotedQueryOptions = {
    from: flags.from,
    to: flags.to,
    at: flags.at,
    where: whereOf(flags.where ?? [], "--where"),
    require: flags.require,
    limit: flags.limit,
    signal: cli.signal,
    onExplain: (explanation) => noteIndirectAnswers(cli, explanation),
    onNote: (note) => cli.note(printable(note)),
  };
  await cli.withProject(async (continuum, { opened }) => {
    const { queryResult } = await import("../../operations/queries.ts");
    if ((await printResult(cli, queryResult(opened, name, options), output)) > 0) return;
    const job = (await continuum.status()).jobs.find((each) => each.name === name);
    if (job?.currentVersion === null) cli.note(`Job ${name} has never run. ${runHint}`);
  });
}

/** Tells the user of each export whose request was forwarded, or answered by a site other than the one it names. */
function noteIndirectAnswers(cli: Invocation, { transfers }: Explanation): void {
  for (const { name, from, via } of transfers) {
    if (via.length === 0 && name.startsWith(`${from}/`)) continue;
    const route = via.length > 0 ? `, by way of ${via.join(", ")}` : "";
    cli.note(printable(`"${name}" was answered by ${from}${route}.`));
  }
}
