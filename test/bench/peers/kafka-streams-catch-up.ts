import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { quote } from "../../../core/sql/text.ts";
import { scratch } from "../bench-project.ts";
import { whileFollowing } from "../live/drive.ts";
import { emptyTopic, withTopics } from "../topics.ts";

/** A sink that has had no row for this long will never have the right ones. */
const silenceMsMax = 120_000;

/**
 * Kafka Streams running both jobs over a backlog. It never ends by itself, so it is timed until the committed rows in
 * its sink add up to the right totals. Gives the turn to time.
 */
export async function kafkaStreamsCatchUp(engine, duck, topics, expected) {
  const [{ total }] = await duck.rows(`SELECT (SELECT sum(orders + cents) ${expected.rollup})
    + (SELECT sum(orders + paid) ${expected.reconcile}) AS total`);
  const turn = async () => {
    const resultsTopic = await emptyTopic();
    const results = new LatestResults();
    const work = async () => {
      const { began, stop } = await engine.start("both-jobs", { ...topics, resultsTopic });
      while (results.total !== Number(total)) {
        if (performance.now() - results.changedAt > silenceMsMax)
          throw new Error(`Kafka Streams' results add up to ${results.total}, and not to ${total}.`);
        await setTimeout(10);
      }
      const time = (performance.now() - began) / 1000;
      await stop();
      return time;
    };
    const time = await whileFollowing(resultsTopic, (row) => results.see(row), work);
    await check(duck, results.rows(), expected);
    return time;
  };
  return () => withTopics(turn);
}

/** The last row of each job, minute and region, and the sum of all their values. */
class LatestResults {
  total = 0;
  changedAt = performance.now();
  #rows = new Map();

  see(row) {
    const key = `${row.job} ${row.windowStart} ${row.region}`;
    const { orders = 0, amount = 0 } = this.#rows.get(key) ?? {};
    this.total += row.orders + row.amount - orders - amount;
    this.#rows.set(key, row);
    this.changedAt = performance.now();
  }

  rows() {
    return [...this.#rows.values()];
  }
}

async function check(duck, rows, expected) {
  const file = join(scratch(), "results.json");
  writeFileSync(file, JSON.stringify(rows));
  for (const [job, rightRows] of Object.entries(expected)) {
    const found = `SELECT make_timestamptz("windowStart" * 1000), region, orders, amount
      FROM read_json(${quote(file)}) WHERE job = ${quote(job)}`;
    await duck.same(`Kafka Streams' ${job}`, found, rightRows);
  }
}
