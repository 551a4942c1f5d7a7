import assert from "node:assert/strict";
import { job, sum, tumbling, when } from "../../app/index.ts";
import { Expr } from "../../core/plan/expressions/expr.ts";
import { toNode } from "../../core/plan/expressions/expr-node.ts";
import { archivedWorkload } from "./archived-workload.ts";
import { benchProject } from "./bench-project.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { workload } from "./workload.ts";

/** The same product as `a.mul(b)`, which the engine takes on trust and doesn't check. */
function uncheckedProduct(a, b) {
  const args = [toNode(a), toNode(b)];
  return new Expr({ kind: "sql", parts: ["", " * ", ""], args, type: args[0].type, isOurs: true });
}

/** What looking for bad values costs a re-run: on clean records, and when one product overflows. */
export async function checks({ scale, runs }) {
  const records = Math.ceil(50e6 * scale);
  const { orders } = workload();
  const totalOf = (name, product) =>
    job(
      name,
      orders
        .window(tumbling("1m"))
        .groupBy("region")
        .aggregate((order) => ({ total: sum(product(order)) })),
    );
  const jobs = [
    totalOf("unchecked", (order) => uncheckedProduct(order.cents, order.customer)),
    totalOf("checked", (order) => order.cents.mul(order.customer)),
    // Only the order with the id 7 overflows, and every other gives the same product.
    totalOf("one-bad", (order) => order.cents.mul(order.customer.add(when(order.id.eq(7), 2 ** 52, 0)))),
  ];
  const { continuum } = await benchProject({ jobs }, await archivedWorkload(records));
  const sides = jobs.map((each) => () => seconds(() => continuum.rerun(each)));
  const [unchecked, checked, oneBad] = await inTurns(runs, sides);
  const totals = async (name) => (await continuum.query(name)).map(({ total }) => total);
  assert.deepEqual(await totals("checked"), await totals("unchecked"));
  assert.equal((await continuum.rejects("one-bad")).total, 1);
  const title = `Re-run of a sum of products over ${millions(records)} orders`;
  report(`${title}, with checks to without`, ["Checked", checked], ["Unchecked", unchecked]);
  report(`${title}, with one bad value to none`, ["One bad", oneBad], ["Clean", checked]);
  await continuum.close();
}
