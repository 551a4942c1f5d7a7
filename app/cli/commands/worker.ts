import type { Command } from "commander";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { addServeOptions, type ServeFlags, serveIfAsked } from "../serving.ts";

export function addWorker(program: Command, cli: Invocation): void {
  addServeOptions(program.command("worker"))
    .summary("join a fleet")
    .description(
      "Takes its share of the project's live and bulk work until SIGINT or SIGTERM. The config needs an executor. " +
        "A worker never makes its code a job's current version: run and rerun do that.",
    )
    .addHelpText("after", examples("worker", "worker --port 4100 --host 0.0.0.0"))
    .action(async (flags: ServeFlags) => {
      cli.runUntilStopped();
      cli.openWithoutCatalog();
      await cli.withProject(async (continuum, { logger }) => {
        await serveIfAsked(continuum, flags, logger);
        logger.info({}, "Working until SIGINT or SIGTERM.");
        await continuum.work({ signal: cli.signal });
        logger.info({}, "Stopped.");
      }, "info");
    });
}
