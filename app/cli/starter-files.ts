import { basename } from "node:path";

const config = `import { count, defineConfig, job, max, stream, sum, t, tumbling } from "continuum-pipeline";

const orders = stream("orders", {
  columns: { orderId: t.string(), shop: t.string(), cents: t.int(), placedAt: t.timestamp() },
  time: "placedAt",
  // An hour is complete once an order this much newer than its end has arrived. A later order still revises it.
  lateness: "5m",
});

const sales = job(
  "sales",
  orders
    .where((order) => order.cents.gt(0))
    .window(tumbling("1h"))
    .groupBy("shop")
    .aggregate((order) => ({ orders: count(), cents: sum(order.cents), largest: max(order.cents) })),
);

// The log, the archive and the catalog are kept in .continuum/. For production, import kafka, s3 and postgres, add
//   log: kafka({ brokers: ["localhost:9092"] }),
//   store: s3({ bucket: "events" }),
//   catalog: postgres(process.env.DATABASE_URL),
// and leave the job as it is.
export default defineConfig({ jobs: [sales] });
`;

const orders = `orderId,shop,cents,placedAt
1001,north,1250,2024-03-01T09:05:00Z
1002,south,480,2024-03-01T09:20:00Z
1003,north,3100,2024-03-01T09:45:00Z
1004,south,990,2024-03-01T10:10:00Z
1005,north,0,2024-03-01T10:15:00Z
1006,south,2275,2024-03-01T10:40:00Z
1007,north,615,2024-03-01T11:30:00Z
`;

/** The text of each file that `init` writes in a folder, by name. */
export function starterFiles(folder: string): Readonly<Record<string, string>> {
  const manifest = {
    name:
      basename(folder)
        .toLowerCase()
        .match(/[a-z\d]+/g)
        ?.join("-") ?? "pipeline",
    private: true,
    type: "module",
    scripts: { start: "continuum run" },
  };
  return {
    "continuum.config.ts": config,
    "orders.csv": orders,
    "package.json": `${JSON.stringify(manifest, null, 2)}\n`,
    ".gitignore": ".continuum/\nnode_modules/\n",
  };
}
