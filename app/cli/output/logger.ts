import type { Logger } from "../../../core/base/logger.ts";
import { printable, valueText } from "./text.ts";

export const logLevels = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof logLevels)[number];

/** Lines for people on a terminal, and pino's JSON for whatever else is reading. */
export async function createLogger(level: LogLevel, print: (line: string) => void): Promise<Logger> {
  if (process.stderr.isTTY) return readableLogger(level, print);
  const { pino } = await import("pino");
  const serializers = { error: pino.stdSerializers.err, err: pino.stdSerializers.err };
  return pino<never>({ level, serializers }, { write: (line) => print(line.trimEnd()) });
}

export function readableLogger(least: LogLevel, print: (line: string) => void): Logger {
  const at =
    (level: LogLevel) =>
    (details: object, message: string): void => {
      if (logLevels.indexOf(level) < logLevels.indexOf(least)) return;
      const fields = Object.entries(details)
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => ` ${name}=${value instanceof Error ? value.message : valueText(value)}`);
      const time = new Date().toTimeString().slice(0, 8);
      print(printable(`${time} ${level.toUpperCase().padEnd(5)} ${message} ${fields.join("")}`.trimEnd()));
    };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
