import { join } from "node:path";
import { open } from "../../../app/index.ts";
import { answerParent, parentsOptions } from "./answer-parent.ts";
import { contentionConfig } from "./contention-jobs.ts";

// The aggregate, in a process that also catches up on a backlog, re-runs the aggregate's history, and queries it.
const { root, topics, history } = parentsOptions();
const continuum = await open(contentionConfig(topics), { root });
const range = { to: new Date(history.to) };

const bulkWork = {
  reruns: () => continuum.rerun("counts", range),
  async queries() {
    const rows = await continuum.queryToParquet("orders", join(root, "orders.parquet"), range);
    if (rows !== history.records) throw new Error(`A query gave ${rows} of ${history.records} orders.`);
  },
};
const finished = { reruns: 0, queries: 0 };
let isOver = false;

async function repeat(name) {
  while (!isOver) {
    await bulkWork[name]();
    finished[name]++;
  }
}

const running = continuum.run();
const repeating = Promise.all(Object.keys(bulkWork).map(repeat));

async function backlogRead() {
  const { streams } = await continuum.status();
  return streams.find(({ name }) => name === "backlog").accepted;
}

/** Gives how far the bulk work had got. */
async function endBulkWork() {
  const progress = { ...finished, backlog: await backlogRead() };
  isOver = true;
  await repeating;
  return progress;
}

answerParent(
  {
    backlogRead,
    endBulkWork,
    query: (job, options) => continuum.query(job, options),
    queryToParquet: (job, file) => continuum.queryToParquet(job.name, file, range),
  },
  () => continuum.close(),
);
await running;
