import { benchProject, seedArchive } from "./bench-project.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { ordersSql, start, workload } from "./workload.ts";

const dayMs = 86_400_000;

/** Reading one record that is 30 days late and repairing its window, in 40 days of history. */
export async function lateRepair({ scale, runs }) {
  const sizes = [100e6, 10e6].map((records) => Math.ceil(records * scale));
  const sides = [];
  for (const records of sizes) {
    const { orders, rollup } = workload();
    const { continuum, runtime, remove } = await benchProject({ jobs: [rollup] });
    await seedArchive(runtime, orders, records, (from, to) => ordersSql(from, to, (40 * dayMs) / records));
    await continuum.run({ once: true });
    let repairs = 0;
    const turn = async () => {
      // Another window each time, so that no repair finds its parts held from the last.
      const at = start + 10 * dayMs - ++repairs * 3_600_000;
      const total = async () =>
        (await continuum.query(rollup, { from: at, to: at + 60_000 })).reduce((sum, row) => sum + row.orders, 0);
      const before = await total();
      await continuum.append(orders, [{ id: -repairs, customer: 0, region: 0, cents: 1, at }]);
      const time = await seconds(() => continuum.run({ once: true }));
      if ((await total()) !== before + 1) throw new Error("The late record did not reach its window.");
      return time;
    };
    sides.push({ turn, remove });
  }
  const [long, short] = await inTurns(
    5 * runs,
    sides.map(({ turn }) => turn),
  );
  for (const { remove } of sides) await remove();
  report(
    "S3. Repair of a record 30 days late, by history",
    [millions(sizes[0]), long],
    [millions(sizes[1]), short],
    1.2,
  );
}
