import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { installPythonEngine } from "../../../../../infra/iceberg/install-engines.ts";
import { run } from "../../../../../infra/services/programs.ts";
import { readWithPyiceberg, readWithSpark } from "../../../../iceberg/readers.ts";
import { s3Options } from "../../../../services.ts";

const at = (day: number): string => `TIMESTAMP '2024-03-0${day} 09:05:00Z'`;
const mergeOnRead = ["delete", "update", "merge"].map((verb) => `'write.${verb}.mode' = 'merge-on-read'`);

export function create(table: string, shape: string, ...properties: string[]): string {
  const few = ["'write.metadata.delete-after-commit.enabled' = 'true'", "'write.metadata.previous-versions-max' = '1'"];
  return `CREATE TABLE lake.spark.${table} ${shape} TBLPROPERTIES (${[...few, ...mergeOnRead, ...properties]})`;
}

const deletes = [
  create(
    "deletes",
    "(id INT, at TIMESTAMP, region STRING, price DOUBLE) PARTITIONED BY (region)",
    "'write.delete.granularity' = 'partition'",
    "'write.avro.compression-codec' = 'snappy'",
    "'write.manifest.compression-codec' = 'snappy'",
  ),
  `INSERT INTO lake.spark.deletes SELECT id, ${at(1)}, if(id < 6, 'eu', 'a/b c'), id / 2 FROM range(9)`,
  `INSERT INTO lake.spark.deletes VALUES (9, ${at(2)}, 'eu', 1), (10, ${at(2)}, 'eu', 2), (11, ${at(2)}, 'gone', 3)`,
  "DELETE FROM lake.spark.deletes WHERE id IN (0, 3, 8, 9)",
  "UPDATE lake.spark.deletes SET price = 100 WHERE id IN (4, 10)",
  "DELETE FROM lake.spark.deletes WHERE region = 'gone'",
];

const evolved = [
  create(
    "evolved",
    `(id INT, at TIMESTAMP, a STRING, b STRING, again STRING, ratio FLOAT, price DECIMAL(5, 2),
      who STRUCT<name: STRING, age: INT, again: INT>, items ARRAY<STRUCT<sku: STRING>>, stock MAP<STRING, STRUCT<n: INT>>)`,
    "'write.avro.compression-codec' = 'zstd'",
    "'write.manifest.compression-codec' = 'zstd'",
    "'write.metadata.compression-codec' = 'gzip'",
  ),
  `INSERT INTO lake.spark.evolved VALUES
    (1, ${at(1)}, 'was a', 'was b', 'dropped', 0.1, 1.5, struct('Ann', 30, 7), array(struct('x'), null), map('k', struct(1))),
    (2, ${at(1)}, null, null, null, null, null, null, null, null)`,
  ...[
    "RENAME COLUMN a TO c",
    "RENAME COLUMN b TO a",
    "RENAME COLUMN c TO b",
    "DROP COLUMNS again, who.again",
    "ADD COLUMNS again STRING, who.again INT, items.element.count INT",
    "RENAME COLUMN who.name TO called",
    "RENAME COLUMN items.element.sku TO code",
    "RENAME COLUMN stock.value.n TO units",
    "ALTER COLUMN id TYPE BIGINT",
    "ALTER COLUMN ratio TYPE DOUBLE",
    "ALTER COLUMN price TYPE DECIMAL(20, 2)",
    "ALTER COLUMN who.age FIRST",
  ].map((change) => `ALTER TABLE lake.spark.evolved ${change}`),
  `INSERT INTO lake.spark.evolved VALUES (5000000000, ${at(2)}, 'is b', 'is a', 0.1, 123456789012345678.25,
    struct(40, 'Bo', 8), array(struct('y', 2)), map('k', struct(2)), 'added')`,
];

/** A Hive table's files have no field ids, and their partition values are only in the names of their folders. */
function migrated(warehouse: string): string[] {
  const shape = "(id INT, at TIMESTAMP, who STRUCT<name: STRING>, `région` STRING, day DATE, batch BIGINT)";
  const partitioned = "PARTITIONED BY (`région`, day, batch)";
  return [
    `CREATE TABLE hive ${shape} USING parquet ${partitioned} LOCATION '${warehouse}/spark/migrated/hive'`,
    `INSERT INTO hive VALUES (1, ${at(1)}, struct('Ann'), 'eu', DATE '2024-03-01', 1152921504606846977),
      (2, ${at(2)}, null, null, DATE '1969-12-31', -1)`,
    create("migrated", `${shape} ${partitioned}`, "'format-version' = '1'"),
    "CALL lake.system.add_files('spark.migrated', 'spark_catalog.default.hive')",
    "ALTER TABLE lake.spark.migrated RENAME COLUMN who.name TO called",
  ];
}

function small(table: string, property: string): string[] {
  return [
    create(table, "(id INT, at TIMESTAMP)", property),
    `INSERT INTO lake.spark.${table} SELECT id, ${at(1)} FROM range(3)`,
  ];
}

const others = [
  create("version3", "(id INT, at TIMESTAMP, extra VARIANT)", "'format-version' = '3'"),
  `INSERT INTO lake.spark.version3 VALUES (1, ${at(1)}, parse_json('{"a":[1,"b"]}')), (2, ${at(2)}, null)`,
  ...small("vectors", "'format-version' = '3'"),
  "DELETE FROM lake.spark.vectors WHERE id = 1",
  ...small("orc", "'write.format.default' = 'orc'"),
];

/** Runs statements with a catalog called `lake`. */
export async function runSpark(warehouse: string, statements: readonly string[]): Promise<void> {
  const catalog = { "": "org.apache.iceberg.spark.SparkCatalog", ".type": "hadoop", ".warehouse": warehouse };
  const settings = Object.entries(catalog).map(([name, value]) => `SET spark.sql.catalog.lake${name} = ${value}`);
  await readWithSpark(s3Options, [], [...settings, ...statements]);
}

/** Gives the rows that Spark itself reads from the tables that ingest must agree on, by the tables' folders. */
export async function writeWithSpark(warehouse: string): Promise<Record<string, unknown[]>> {
  await runSpark(warehouse, [...deletes, ...evolved, ...migrated(warehouse), ...others]);
  const tables = ["spark/deletes", "spark/evolved", "spark/migrated"];
  const reads = tables.map((table) => {
    const folder = join(warehouse, table, "metadata");
    const version = readFileSync(join(folder, "version-hint.text"), "utf8");
    return { metadataLocation: join(folder, `v${version}${table === "spark/evolved" ? ".gz" : ""}.metadata.json`) };
  });
  const answers = await readWithSpark(s3Options, reads);
  return Object.fromEntries(tables.map((table, at) => [table, answers[at].rows]));
}

/** The same for pyiceberg, whose warehouse may be in the tests' S3. */
export async function writeWithPyiceberg(warehouse: string): Promise<Record<string, unknown[]>> {
  const script = fileURLToPath(new URL("../../../../fixtures/iceberg/write-with-pyiceberg.py", import.meta.url));
  const properties = JSON.stringify({
    "s3.endpoint": s3Options.endpoint,
    "s3.region": s3Options.region,
    "s3.access-key-id": s3Options.credentials.accessKeyId,
    "s3.secret-access-key": s3Options.credentials.secretAccessKey,
  });
  const { command, env } = await installPythonEngine("pyiceberg");
  const args = ["-W", "ignore", script, warehouse, properties];
  const printed = await run({ command, args, env: { ...env, AWS_EC2_METADATA_DISABLED: "true" } });
  const [{ rows }] = await readWithPyiceberg(s3Options, [{ metadataLocation: printed.trim() }]);
  return { "pyiceberg/typed": rows };
}
