import { settingsOf } from "../../app/config.ts";
import { postgres } from "../../app/index.ts";
import { operationsOf } from "../../app/open.ts";
import { OpenProject } from "../../app/open-project.ts";
import { openRuntime } from "../../app/open-runtime.ts";
import { recordRecoveryRate } from "../../core/catalog/stream/transitions.ts";
import { peakGiB } from "./peak-memory.ts";
import { median, seconds } from "./timing.ts";
import { workload } from "./workload.ts";

// A new process that opens a project, and times its first status, its first queries of one day, and its commits.
const { root, url, day, records } = JSON.parse(process.argv[2]);
const commits = 100;
const { orders, rollup } = workload();
const config = { jobs: [rollup], ...(url && { catalog: postgres(url) }) };
const settings = settingsOf(config);

const began = performance.now();
const runtime = await openRuntime(config, settings, { root });
const continuum = operationsOf(new OpenProject(runtime, settings));
await continuum.status();
const status = (performance.now() - began) / 1000;

const query = await seconds(async () => {
  const found = (await continuum.query(orders, day)).length;
  const counted = (await continuum.query(rollup, day)).reduce((sum, row) => sum + row.orders, 0);
  if (found !== records || counted !== records) throw new Error(`The day has ${found} orders and ${counted} counted.`);
});

const times = [];
for (let at = 0; at < commits; at++) {
  const change = (draft) => recordRecoveryRate(draft, orders.name, { rate: 1, at: draft.stamp });
  times.push(await seconds(() => runtime.catalog.commit(change)));
}
await continuum.close();
process.send({ status, query, commit: median(times), memory: peakGiB() }, () => process.disconnect());
