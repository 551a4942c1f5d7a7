import { limits } from "../../core/base/limits.ts";
import { allTime } from "../../core/base/time/ranges.ts";
import { unguarded } from "../../core/catalog/leases.ts";
import { refresh } from "../../core/engine/refresh/refresh.ts";
import { Backlog } from "../../core/storage/source/backlog.ts";
import { checkpoint } from "../../core/storage/source/checkpoint.ts";
import { bareDuckDb, benchProject, seedArchive } from "./bench-project.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { ordersSql, start, workload } from "./workload.ts";

/**
 * One live refresh of 500 orders and 500 payments, while every earlier order waits for its payment. With a
 * reach of 48 hours all of them are in range, and the payments are for orders from all over it.
 */
export async function waiting({ scale, runs }) {
  const duck = await bareDuckDb();
  const sizes = [10e6, 1e6].map((records) => Math.ceil(records * scale));
  for (const within of ["15m", "48h"]) {
    const sides = [];
    for (const records of sizes) sides.push(await waitingOrders(duck, records, within));
    const [many, few] = await inTurns(
      10 * runs,
      sides.map(({ turn }) => turn),
      3,
    );
    for (const { finish } of sides) await finish();
    report(
      `8. Live refresh of reconcile within ${within}, by orders waiting`,
      [millions(sizes[0]), many],
      [millions(sizes[1]), few],
      2,
    );
  }
  duck.close();
}

async function waitingOrders(duck, records, within) {
  const { orders, payments, reconcile } = workload({ within });
  const { continuum, project, runtime, remove } = await benchProject({ jobs: [reconcile] });
  await seedArchive(runtime, orders, records, ordersSql);
  await continuum.run({ once: true });
  const paid = [];
  let ordered = records;
  const turn = async () => {
    await continuum.append(orders, await duck.rows(`FROM ${ordersSql(ordered, ordered + 500)}`));
    ordered += 500;
    const now = start + 2 * ordered;
    const reach = Math.min(within === "48h" ? ordered : 400_000, ordered);
    const rows = Array.from({ length: 500 }, (_, at) => ({
      orderId: ordered - 1 - (((paid.length + at) * 7919 * 13) % reach),
      cents: 1,
      at: now,
    }));
    paid.push(...rows);
    await continuum.append(payments, rows);
    for (const { spec } of [orders, payments]) {
      await checkpoint(runtime, spec, unguarded);
      await new Backlog(runtime, spec, unguarded).drain((holes) => holes, undefined);
    }
    const order = { scope: [allTime], rowsMax: limits.liveBulkRowsMax, guard: unguarded };
    return seconds(async () => {
      while ((await refresh(runtime, reconcile.spec, project.operatorStateOf(reconcile.spec), order)).left > 0);
    });
  };
  const finish = async () => {
    const found = `(SELECT unnest([${paid.map(({ orderId }) => orderId)}]) AS "orderId")`;
    await duck.check(
      continuum,
      reconcile,
      `SELECT time_bucket(INTERVAL 1 MINUTE, "at") AS "windowStart", region, count(*), count("orderId")
      FROM ${ordersSql(0, ordered)} LEFT JOIN ${found} ON id = "orderId" GROUP BY ALL`,
    );
    await remove();
  };
  return { turn, finish };
}
