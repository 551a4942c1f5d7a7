import { embeddedLog, kafka, postgres, s3 } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "../../../app/cli/command.ts";
import { freshBucket, freshDatabase, freshTopic, kafkaBrokers, s3Options, temporalAddress } from "../../../services.ts";
import { Deployment, eventually } from "../../deployment.ts";
import { findValue } from "../../find-value.ts";
import { ann, erasedIn, order, ordersAndSpend, rowsIn } from "./people.ts";

/** The same job as `ordersAndSpend`. With `killsAt`, the process is killed just after that many commits that wrote. */
const config = (topic: string, catalog: string, more: string, killsAt = 0) => `
import { count, defineConfig, job, kafka, postgres, s3, sqlite, stream, sum, t, temporal, tumbling } from "continuum-pipeline";
const columns = { at: t.timestamp(), user: t.string(), amount: t.int() };
const orders = stream("orders", { columns, time: "at", lateness: "0s", topic: "${topic}" });
const byUser = orders.window(tumbling("10s")).groupBy("user");
const spend = job("spend", byUser.aggregate((row) => ({ orders: count(), total: sum(row.amount) })));
let writes = 0;
const catalog = {
  kind: "catalog",
  async connect(context) {
    const real = await ${catalog}.connect(context);
    const commit = real.commit.bind(real);
    real.commit = async (since, decide, above) => {
      const counted = (changes, stamp) => {
        const entries = decide(changes, stamp);
        if (entries.length > 0) writes++;
        return entries;
      };
      const result = await commit(since, counted, above);
      if (${killsAt} > 0 && writes >= ${killsAt}) process.kill(process.pid, "SIGKILL");
      return result;
    };
    return real;
  },
};
export default defineConfig({ jobs: [spend], catalog, threads: 1, ${more} });`;

async function onServices() {
  const [topic, url, bucket] = [await freshTopic({ partitions: 2 }), await freshDatabase(), await freshBucket()];
  const [brokers, store] = [{ brokers: kafkaBrokers }, { ...s3Options, bucket }];
  const executor = JSON.stringify({ address: temporalAddress });
  return {
    topic,
    catalog: `postgres("${url}")`,
    more: `log: kafka(${JSON.stringify(brokers)}), store: s3(${JSON.stringify(store)}), executor: temporal(${executor})`,
    connectors: { log: kafka(brokers), store: s3(store), catalog: postgres(url) },
    runs: ["run", "worker"],
  };
}

const embedded = async () => ({ topic: "orders", catalog: "sqlite()", more: "", connectors: undefined, runs: ["run"] });

test.each([
  ["a live run", embedded],
  ["a fleet on Kafka, S3, PostgreSQL and Temporal", onServices],
])("%s finishes an erasure that is killed after any of its commits", async (_, setUp) => {
  const { topic, catalog, more, connectors, runs } = await setUp();
  const folder = new Folder({ "continuum.config.ts": config(topic, catalog, more) });
  onTestFinished(() => folder.remove());
  const deployment = Object.assign(new Deployment(), { root: folder.path, directory: folder.file(".continuum") });
  const app = await deployment.open({ jobs: [ordersAndSpend({ topic }).spend], ...connectors });
  const log = await deployment.connect(connectors?.log ?? embeddedLog());
  const remote = connectors && {
    store: await deployment.connect(connectors.store),
    catalog: await deployment.connect(connectors.catalog),
  };
  for (const command of runs) folder.start(command);

  for (let [round, wasKilled] = [1, true]; wasKilled; round++) {
    const user = `${ann}-${round}-x`;
    const hasBoth = (count: number) =>
      eventually(() => rowsIn(app)).toEqual(expect.arrayContaining([`${10 * round} ${user} ${count}`]));
    await log.append(topic, [[order(10 * round, user), order(10 * round, "bob"), { value: `oops ${user}` }]]);
    await hasBoth(1);
    await app.archive();
    await log.append(topic, [[order(10 * round + 1, user)]]);
    await hasBoth(2);

    // The first two commits take the lease and register an upload, and so remember nothing.
    folder.write(`${round}.config.ts`, config(topic, catalog, more, round + 2));
    const outcome = await folder.run(`erase orders --where user=${user} --yes --config ${round}.config.ts`);
    wasKilled = outcome.signal === "SIGKILL";
    if (!wasKilled) expect(outcome.status, outcome.stderr).toBe(0);
    if ((await erasedIn(app))?.values !== round) await folder.text(`erase orders --where user=${user} --yes`);
    await eventually(() => erasedIn(app)).toMatchObject({ values: round, unfinished: 0 });
    expect(await findValue(user, { folders: [deployment.directory], ...remote }), `round ${round}`).toEqual([]);
    expect(await rowsIn(app)).toEqual(Array.from({ length: round }, (_, at) => `${10 * (at + 1)} bob 1`).sort());
  }
  expect(await app.verify()).toMatchObject({ ok: true });
});
