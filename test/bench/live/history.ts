import { rmSync } from "node:fs";
import { join } from "node:path";
import { open } from "../../../app/index.ts";
import { quote } from "../../../core/sql/text.ts";
import { scratch } from "../bench-project.ts";

/** Gives the folder of a closed project whose jobs have run over a query's rows, as the archive of a stream. */
export async function projectWithHistory(duck, config, stream, rowsSql) {
  const root = scratch();
  const file = join(scratch(), "history.parquet");
  await duck.rows(`COPY (FROM ${rowsSql}) TO ${quote(file)}`);
  const continuum = await open(config, { root });
  await continuum.ingest(stream, file, { archive: true });
  await continuum.run({ once: true });
  await continuum.close();
  rmSync(file);
  return root;
}
