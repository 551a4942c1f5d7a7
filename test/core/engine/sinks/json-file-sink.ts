import { readFile, rename, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { SinkConnector } from "continuum-pipeline";

interface Saved {
  cursor?: string;
  rows: Record<string, unknown>;
}

/** Keeps a job's rows in a JSON file. One rename replaces rows and cursor together, so it is exactly once. */
export function jsonFileSink<R>(path: string): SinkConnector<R> {
  return {
    kind: "sink",
    name: `file:${path}`,
    async connect({ root }) {
      const file = resolve(root, path);
      const load = (): Promise<Saved> =>
        readFile(file, "utf8").then(JSON.parse, (error) => {
          if (error.code === "ENOENT") return { rows: {} };
          throw error;
        });
      return {
        cursor: async () => (await load()).cursor,
        async deliver({ cursor, previous, reset, changes }) {
          const saved = await load();
          if (saved.cursor !== previous) throw new Error(`${path} was changed by something else.`);
          const rows = reset ? {} : saved.rows;
          for await (const batch of changes) {
            for (const change of batch) {
              if (change.kind === "delete") delete rows[change.id];
              else rows[change.id] = change.row;
            }
          }
          const exact = (_: string, value: unknown) => (typeof value === "bigint" ? String(value) : value);
          await writeFile(`${file}.new`, JSON.stringify({ cursor, rows }, exact), { flush: true });
          await rename(`${file}.new`, file);
        },
        async close() {},
      };
    },
  };
}
