import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { type Config, type IngestOptions, open, stream, t } from "../../../../app/index.ts";

export const orderColumns = { orderId: t.string(), shop: t.string(), price: t.float(), placedAt: t.timestamp() };
export const orders = stream("orders", { columns: orderColumns, time: "placedAt" });

export const cleanCsv = `orderId,shop,price,placedAt
a1,Café “Nord” €,1.5,2024-03-01T09:05:00Z
a2,south,1234.25,2024-03-13T21:20:00Z
`;
export const cleanRows = [
  { orderId: "a1", shop: "Café “Nord” €", price: 1.5, placedAt: new Date("2024-03-01T09:05:00Z") },
  { orderId: "a2", shop: "south", price: 1234.25, placedAt: new Date("2024-03-13T21:20:00Z") },
];

/** A project with a stream called "orders", which lasts as long as the test. */
export async function project(config: Config = { streams: [orders] }) {
  const root = mkdtempSync(join(tmpdir(), "continuum-ingest-"));
  const continuum = await open(config, { root });
  onTestFinished(async () => {
    await continuum.close();
    rmSync(root, { recursive: true, force: true });
  });
  const write = (name: string, contents: string | Uint8Array): string => {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), contents);
    return join(root, name);
  };
  return {
    root,
    continuum,
    write,
    ingest: (contents: string | Uint8Array, options?: IngestOptions) =>
      continuum.ingest("orders", write("input", contents), options),
    async rows() {
      await continuum.run({ once: true });
      const rows = await continuum.query("orders");
      return rows.map((row) => Object.fromEntries(Object.entries(row).filter(([name]) => !name.startsWith("_"))));
    },
  };
}
