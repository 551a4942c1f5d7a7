#!/usr/bin/env node
import { Command, CommanderError, Option } from "commander";
import { DetachedError } from "../../core/base/errors.ts";
import { explainFullDisk, isFullDisk } from "../../core/base/full-disk.ts";
import { readManifest } from "../own-package.ts";
import { commands } from "./commands.ts";
import { describeFailure } from "./failure.ts";
import { Invocation } from "./invocation.ts";
import { logLevels } from "./output/logger.ts";
import { outputPlace } from "./output/write.ts";

const footer = `
A time is ISO 8601 (UTC unless it has an offset), "now" or "now-2h". Ranges include --from and not --to.
Data goes to standard output; progress and logs go to standard error.

Exit status: 0 done; 1 failed; 2 wrong usage or config; 3 --require not met, diff found differences, or verify a fault.

To begin:
  continuum init
  continuum run --once`;

const program = new Command("continuum")
  .description("One job over fresh records in a log and old ones in Parquet.")
  .version(readManifest().version)
  .option("-c, --config <file>", "the project's config (default: continuum.config.ts in this folder)")
  .option("--json", "print one JSON document")
  .addOption(
    new Option("--log-level <level>", "the least that is logged (default: info for run, otherwise warn)")
      .choices(logLevels)
      .env("CONTINUUM_LOG_LEVEL"),
  )
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError("Add --help to see the usage.")
  .addHelpText("after", footer)
  .exitOverride();

const cli = new Invocation(() => program.opts());
for (const add of commands) add(program, cli);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (isFullDisk(cli.signal.reason)) fail(explainFullDisk(cli.signal.reason, outputPlace));
  else if (!cli.stoppedAsAsked)
    fail(cli.signal.aborted && !(error instanceof DetachedError) ? cli.signal.reason : error);
}
// A config may leave a socket or a timer open, so the exit is explicit, and waits for output that is still queued.
await cli.flush();
process.exit();

function fail(error: unknown): void {
  const { status, text } = describeFailure(error);
  cli.note(`error: ${text}`);
  process.exitCode = status;
}
