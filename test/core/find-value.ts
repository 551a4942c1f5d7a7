import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { DatabaseSync } from "@photostructure/sqlite";
import type { CatalogDatabase } from "../../core/ports/catalog-database.ts";
import type { Store } from "../../core/ports/store.ts";

export interface Places {
  /** Every file below these is searched. */
  readonly folders?: readonly string[];
  /** For a store that is not in one of the folders. */
  readonly store?: Store;
  /** For a catalog that is not in one of the folders. Only its present entries can be seen. */
  readonly catalog?: CatalogDatabase;
}

/**
 * Names each file or catalog entry that holds a value: in its bytes, free pages included, as base64, or inside a Parquet
 * file, which may itself be base64 in an entry. The changelog's pages are not compressed, so their base64 gives them away.
 * Use a value of at least 12 characters, so that no base64 has it by chance.
 */
export async function findValue(value: string, where: string | Places): Promise<string[]> {
  const { folders = [], store, catalog }: Places = typeof where === "string" ? { folders: [where] } : where;
  const scratch = mkdtempSync(join(tmpdir(), "continuum-search-"));
  const instance = await DuckDBInstance.create(":memory:", { threads: "1" });
  const search = new Search(value, scratch, await instance.connect());
  try {
    for (const folder of folders) await search.inFolder(folder);
    if (store) await search.inStore(store);
    for (const { collection, id, body } of (await catalog?.changesSince(0))?.entries ?? [])
      await search.inEntry(`catalog: ${collection} ${id}`, `${id} ${body}`);
    return search.found.sort();
  } finally {
    search.sql.closeSync();
    instance.closeSync();
    rmSync(scratch, { recursive: true, force: true });
  }
}

class Search {
  readonly found: string[] = [];
  readonly sql: DuckDBConnection;
  readonly #value: string;
  readonly #spellings: readonly Buffer[];
  readonly #scratch: string;
  #paths = 0;

  constructor(value: string, scratch: string, sql: DuckDBConnection) {
    this.#value = value;
    this.#spellings = spellingsOf(value);
    this.#scratch = scratch;
    this.sql = sql;
  }

  /** Another process makes a copy, since closing a file here would drop this process's SQLite locks on it. */
  async inFolder(folder: string): Promise<void> {
    statSync(folder);
    const copy = this.#newPath();
    spawnSync("cp", ["-R", folder, copy]);
    const names = readdirSync(copy, { recursive: true, encoding: "utf8" });
    const files = names.filter((name) => statSync(join(copy, name)).isFile());
    for (const name of files) if (await this.#holds(readFileSync(join(copy, name)))) this.found.push(name);
    for (const name of files.filter((each) => each.endsWith("catalog.sqlite"))) {
      const database = new DatabaseSync(join(copy, name));
      const entries = database.prepare("SELECT collection, id, body FROM entries").all();
      database.close();
      for (const { collection, id, body } of entries) await this.inEntry(`${name}: ${collection} ${id}`, `${body}`);
    }
  }

  async inStore(store: Store): Promise<void> {
    for await (const { key } of store.list("")) {
      const path = this.#newPath();
      if ((await store.get(key, path)) && (await this.#holds(readFileSync(path)))) this.found.push(`store: ${key}`);
    }
  }

  async inEntry(name: string, text: string): Promise<void> {
    const files = [...text.matchAll(/"base64":"([^"]*)"/g)].map(([, base64 = ""]) => Buffer.from(base64, "base64"));
    for (const bytes of [Buffer.from(text), ...files]) {
      if (!(await this.#holds(bytes))) continue;
      this.found.push(name);
      return;
    }
  }

  async #holds(bytes: Buffer): Promise<boolean> {
    if (this.#spellings.some((spelling) => bytes.includes(spelling))) return true;
    if (bytes.toString("latin1", 0, 4) !== "PAR1" || bytes.toString("latin1", bytes.length - 4) !== "PAR1")
      return false;
    const path = this.#newPath();
    writeFileSync(path, bytes);
    // A blob's text escapes all but printable ASCII, so the value is looked for in that form too.
    const matches = await this.sql.runAndReadAll(
      `SELECT 1 FROM (SELECT concat_ws(' ', *COLUMNS(*)) AS text FROM (SELECT COLUMNS(*)::VARCHAR FROM read_parquet($1)))
       WHERE contains(text, $2) OR contains(text, encode($2)::VARCHAR) LIMIT 1`,
      [path, this.#value],
    );
    return matches.getRows().length > 0;
  }

  #newPath(): string {
    return join(this.#scratch, String(++this.#paths));
  }
}

/** Base64 spells a value in three ways, by where it starts. The characters that its neighbours share are left out. */
function spellingsOf(value: string): Buffer[] {
  const bytes = Buffer.from(value);
  const inBase64 = [0, 1, 2].map((skipped) => {
    const whole = bytes.subarray(skipped, bytes.length - ((bytes.length - skipped) % 3));
    return Buffer.from(whole.toString("base64"));
  });
  return [bytes, Buffer.from(value, "utf16le"), ...(bytes.length >= 12 ? inBase64 : [])];
}
