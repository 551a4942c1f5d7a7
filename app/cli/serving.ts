import type { Command } from "commander";
import { invalid } from "../../core/base/errors.ts";
import type { Logger } from "../../core/base/logger.ts";
import type { Continuum } from "../continuum.ts";
import { wholeNumber } from "./options.ts";

export interface ServeFlags {
  readonly port?: number;
  readonly host?: string;
}

export function addServeOptions(command: Command): Command {
  return command
    .option("-p, --port <port>", "also serve the console and the HTTP API; 0 takes any free port", wholeNumber(0))
    .option("--host <address>", "where to listen (default: 127.0.0.1); any other address needs tokens in the config");
}

/** The server lasts until the project is closed. */
export async function serveIfAsked(continuum: Continuum, { port, host }: ServeFlags, logger: Logger): Promise<void> {
  if (port === undefined && host !== undefined)
    throw invalid("--host says where to serve, and there is no --port.", "Add one.");
  if (port === undefined) return;
  const { url } = await continuum.serve({ port, host });
  logger.info({ url }, `The console is at ${url}/.`);
}
