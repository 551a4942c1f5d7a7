import type { Command } from "commander";
import { invalid } from "../../../core/errors.ts";
import type { Invocation } from "../invocation.ts";
import { examples, wholeNumber } from "../options.ts";
import { describeStatus } from "../wording/status.ts";

interface Flags {
  readonly once?: boolean;
  readonly rollback?: boolean;
  readonly port?: number;
  readonly host?: string;
}

export function addRun(program: Command, cli: Invocation): void {
  program
    .command("run")
    .summary("read, archive, refresh and deliver until stopped")
    .description(
      "Reads the logs, archives them, refreshes every job and feeds its sinks, until SIGINT or SIGTERM. " +
        "A second run of the same project stands by, and takes over if the first dies.",
    )
    .option("--once", "catch up with what the logs hold now, then exit")
    .option("--rollback", "let a job go back to a version that it has had before")
    .option("-p, --port <port>", "also serve the console and the HTTP API; 0 takes any free port", wholeNumber(0))
    .option("--host <address>", "where to listen (default: 127.0.0.1); any other address needs tokens in the config")
    .addHelpText("after", examples("run", "run --once", "run --port 4100", "run --config production.config.ts"))
    .action(async ({ once, rollback, port, host }: Flags) => {
      if (host !== undefined && port === undefined)
        throw invalid("--host says where to serve, and there is no --port.", "Add one.");
      if (!once) cli.runUntilStopped();
      await cli.withProject(async (continuum, { logger }) => {
        const server = port === undefined ? undefined : await continuum.serve({ port, host });
        if (server) logger.info({ url: server.url }, `The console is at ${server.url}/.`);
        if (!once) logger.info({}, "Running until SIGINT or SIGTERM.");
        await continuum.run({ once, rollback, ...cli.work });
        if (once) cli.signal.throwIfAborted();
        else logger.info({}, "Stopped.");
        if (cli.json) await cli.report(await continuum.status(), describeStatus);
        else if (once && process.stderr.isTTY) cli.note('Caught up. "continuum status" shows what is complete.');
      }, "info");
    });
}
