import { createReadStream, createWriteStream } from "node:fs";
import { tmpdir } from "node:os";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import { invalid } from "../../../core/base/errors.ts";
import type { Explanation } from "../../../core/serving/reports/site-reports.ts";
import type { Continuum, QueryOptions } from "../../continuum.ts";
import type { NotedQueryOptions } from "../../operations/queries.ts";
import { columnsOf } from "../config-lookup.ts";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, type RangeFlags, toOption, wholeNumber } from "../options.ts";
import { chooseFormat, encodeRows, type Format, formatOfFile, formulaGuardOption } from "../output/rows.ts";
import { plural, printable } from "../output/text.ts";
import { withDraft, writeWholeFile } from "../output/whole-file.ts";
import { write } from "../output/write.ts";
import { describeExplanation } from "../wording/explanation.ts";
import { runHint } from "../wording/status.ts";

interface Flags extends RangeFlags {
  readonly at?: string;
  readonly format?: Format;
  readonly output?: string;
  readonly require?: "complete";
  readonly limit?: number;
  readonly formulaGuard: boolean;
  readonly explain?: boolean;
}

export function addQuery(program: Command, cli: Invocation): void {
  const formats: Format[] = ["table", "json", "jsonl", "csv", "parquet", "arrow"];
  program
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
    .addOption(new Option("-f, --format <format>", "by default a table, or what --output ends in").choices(formats))
    .option("-o, --output <file>", "write to this file, whole or not at all")
    .addOption(new Option("--require <status>", "exit with 3 unless the whole range has it").choices(["complete"]))
    .option("-n, --limit <rows>", "stop after this many rows", wholeNumber(0))
    .option("--explain", "for a query over sites: run it, and show what moved where, in place of its rows")
    .addOption(formulaGuardOption())
    .addHelpText(
      "after",
      examples(
        "query delays --from now-2h",
        "query delays --from 2013-02-08 --to 2013-02-09 --require complete --output day.csv",
        "query prices --at 2026-03-01T10:30",
        "query departures --format jsonl | head",
      ),
    )
    .action((name: string, flags: Flags) => (flags.explain ? explain : query)(cli, name, flags));
}

async function explain(cli: Invocation, name: string, { from, to, require }: Flags): Promise<void> {
  const explanations: Explanation[] = [];
  const options = {
    from,
    to,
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
  const file = flags.output === "-" ? undefined : flags.output;
  const format =
    file === undefined
      ? chooseFormat(flags.format, cli.json)
      : (flags.format ?? formatOfFile(file) ?? chooseFormat(undefined, cli.json));
  if (file === undefined && process.stdout.isTTY && (format === "parquet" || format === "arrow")) {
    throw invalid(`The ${format} format is not text.`, "Give --output FILE, or send it to a pipe.");
  }
  const options: NotedQueryOptions = {
    from: flags.from,
    to: flags.to,
    at: flags.at,
    require: flags.require,
    limit: flags.limit,
    signal: cli.signal,
    onExplain: (explanation) => noteIndirectAnswers(cli, explanation),
    onNote: (note) => cli.note(printable(note)),
  };
  const tally = { rows: 0 };

  await cli.withProject(async (continuum, { config }) => {
    if (format === "parquet") {
      const fill = async (draft: string): Promise<void> => {
        tally.rows = await continuum.queryToParquet(name, draft, options);
      };
      if (file !== undefined) return writeWholeFile(file, fill);
      return withDraft(tmpdir(), (draft) => fill(draft).then(() => print(createReadStream(draft), cli.signal)));
    }
    const chunks =
      format === "arrow"
        ? arrowChunks(continuum, name, options, file === undefined ? "stream" : "file", tally)
        : encodeRows(counted(continuum.queryBatches(name, options), tally), {
            format,
            columns: columnsOf(config, name),
            formulaGuard: flags.formulaGuard,
          });
    if (file === undefined) await print(chunks, cli.signal);
    else await writeWholeFile(file, (draft) => pipeline(chunks, createWriteStream(draft), { signal: cli.signal }));
    if (tally.rows > 0) return;
    const job = (await continuum.status()).jobs.find((each) => each.name === name);
    if (job?.currentVersion === null) cli.note(`Job ${name} has never run. ${runHint}`);
  });

  if (file === undefined) {
    if (format === "table" && process.stderr.isTTY) cli.note(plural(tally.rows, "row"));
  } else if (cli.json) await cli.report({ output: file, format, rowCount: tally.rows }, String);
  else cli.note(`Wrote ${plural(tally.rows, "row")} to ${file}.`);
}

/** Tells the user of each export whose request was forwarded, or answered by a site other than the one it names. */
function noteIndirectAnswers(cli: Invocation, { transfers }: Explanation): void {
  for (const { name, from, via } of transfers) {
    if (via.length === 0 && name.startsWith(`${from}/`)) continue;
    const route = via.length > 0 ? `, by way of ${via.join(", ")}` : "";
    cli.note(printable(`"${name}" was answered by ${from}${route}.`));
  }
}

async function print(chunks: AsyncIterable<string | Uint8Array>, signal: AbortSignal): Promise<void> {
  for await (const chunk of chunks) await write(process.stdout, chunk, signal);
}

async function* counted<T>(batches: AsyncIterable<T[]>, tally: { rows: number }): AsyncIterable<T[]> {
  for await (const batch of batches) {
    tally.rows += batch.length;
    yield batch;
  }
}

/** Arrow's file layout needs a reader that can seek, so a pipe gets its stream layout. */
async function* arrowChunks(
  continuum: Continuum,
  name: string,
  options: QueryOptions,
  layout: "file" | "stream",
  tally: { rows: number },
): AsyncIterable<Uint8Array> {
  const [{ tableToIPC }, table] = await Promise.all([import("apache-arrow"), continuum.queryArrow(name, options)]);
  tally.rows = table.numRows;
  yield tableToIPC(table, layout);
}
