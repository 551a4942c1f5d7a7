import { spawn } from "node:child_process";
import { once } from "node:events";
import pg from "pg";
import { onTestFinished } from "vitest";
import { installDebezium } from "../../../infra/debezium/install-debezium.ts";
import { forShortLife } from "../../../infra/services/kafka.ts";
import { launch, stop, untilAnswering } from "../../../infra/services/lifecycle.ts";
import { postgresAt } from "../../../infra/services/postgres.ts";
import { host, password, ports, user } from "../../../infra/services/settings.ts";
import { kafkaBrokers } from "../../services.ts";

/** A new PostgreSQL server whose changes can be captured, until the test ends. */
export async function sourceDatabase(): Promise<pg.Client> {
  const server = postgresAt("captured-postgres", ports.capturedPostgres, ["wal_level=logical", "fsync=off"]);
  const { signal } = new AbortController();
  // A test run that was killed leaves its server behind.
  await stop(server);
  onTestFinished(() => stop(server));
  await launch(server, signal);
  await untilAnswering(server, signal);
  const client = new pg.Client(server.address);
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/**
 * Captures that database until the test ends, into PREFIX.public.TABLE.schemas and PREFIX.public.TABLE.plain. The
 * function that it gives throws if Debezium has failed.
 */
export async function startDebezium(prefix: string, more: Record<string, string> = {}): Promise<() => void> {
  const settings = {
    name: prefix,
    "topic.prefix": prefix,
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "database.hostname": host,
    "database.port": ports.capturedPostgres,
    "database.user": user,
    "database.password": password,
    "database.dbname": "postgres",
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    // Debezium leaves out truncates by default.
    "skipped.operations": "none",
    "poll.interval.ms": 20,
    ...more,
  };
  const pairs = Object.entries(settings).map(([name, value]) => `${name}=${value}`);
  const options = ["-Xmx256m", "-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"];
  const program = [...options, ...(await installDebezium()), kafkaBrokers.join(), ...pairs];
  const { command, args } = forShortLife({ command: "java", args: program });
  const child = spawn(command, args, { stdio: ["pipe", "ignore", "pipe"] });
  const closed = once(child, "close");
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await closed;
  });
  return () => {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error(`Debezium has ended:\n${log}`);
  };
}
