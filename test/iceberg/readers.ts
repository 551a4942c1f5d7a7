import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { installPythonEngine, installSpark } from "../../infra/iceberg/install-engines.ts";
import { openedModules } from "../../infra/peers/opened-modules.ts";
import { run } from "../../infra/services/programs.ts";
import type { Launch } from "../../infra/services/service.ts";

/** `s3Options` from `test/services.ts` is one. It is not used for a table in a folder. */
export interface S3Access {
  readonly endpoint: string;
  readonly region: string;
  readonly credentials: { readonly accessKeyId: string; readonly secretAccessKey: string };
}

type TableAddress =
  | { readonly metadataLocation: string }
  | {
      readonly rest: { readonly uri: string; readonly token?: string };
      readonly namespace: string;
      readonly table: string;
    };

export type Read = TableAddress & {
  /** Comparisons joined by AND and OR, which all three engines parse: `"at" >= '2024-01-01T00:00:00+00:00'`. */
  readonly filter?: string;
  readonly snapshotId?: string;
};

/**
 * The rows, in no order. Every engine spells them alike: a timestamp as `toISOString` does, binary as base64, and as
 * text a date, a decimal with all of its scale, an integer that is not safe in JavaScript, and a float that isn't finite.
 */
export interface Answer {
  readonly rows: Record<string, unknown>[];
}

export async function readWithPyiceberg(
  s3: S3Access,
  reads: readonly Read[],
): Promise<(Answer & { readonly plannedFiles: number })[]> {
  return ask(await python("pyiceberg"), { s3, reads });
}

export async function readWithDuckdb(s3: S3Access, reads: readonly Read[]): Promise<Answer[]> {
  return ask(await python("duckdb"), { s3, reads });
}

/** Spark runs `statements` first, which is how a test has it write tables. */
export async function readWithSpark(
  s3: S3Access,
  reads: readonly Read[],
  statements: readonly string[] = [],
): Promise<Answer[]> {
  const settings = Object.entries(sparkSettings).map(([name, value]) => `-D${name}=${value}`);
  const args = [...openedModules, "-Xmx1g", "-XX:TieredStopAtLevel=1", ...settings, ...(await installSpark())];
  return ask({ command: "java", args, env: { SPARK_LOCAL_IP: "127.0.0.1" } }, { s3, reads, statements });
}

const sparkSettings = {
  "java.io.tmpdir": ".",
  "java.net.preferIPv4Stack": true,
  "user.timezone": "UTC",
  "spark.master": "local[1]",
  "spark.driver.host": "127.0.0.1",
  "spark.ui.enabled": false,
  "spark.sql.shuffle.partitions": 1,
  "spark.sql.ansi.doubleQuotedIdentifiers": true,
  "spark.sql.datetime.java8API.enabled": true,
  "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
};

async function python(engine: "pyiceberg" | "duckdb"): Promise<Launch> {
  const script = fileURLToPath(new URL(`../../infra/iceberg/read_with_${engine}.py`, import.meta.url));
  return { ...(await installPythonEngine(engine)), args: [script] };
}

/** One process answers every read. If one fails, the error has the end of what the engine printed. */
async function ask<Answers>(engine: Launch, request: { s3: S3Access; [more: string]: unknown }): Promise<Answers> {
  const folder = await mkdtemp(join(tmpdir(), "continuum-iceberg-"));
  const { region, credentials } = request.s3;
  // The engine finds none of the developer's own settings or credentials.
  const env = {
    ...engine.env,
    HOME: folder,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_REGION: region,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  };
  try {
    await writeFile(join(folder, "request.json"), JSON.stringify(request));
    await run({ ...engine, args: [...engine.args, "request.json", "answers.json"], env, cwd: folder });
    return JSON.parse(await readFile(join(folder, "answers.json"), "utf8"));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
