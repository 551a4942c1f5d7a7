import { open } from "../../../app/index.ts";
import { answerParent } from "../live/answer-parent.ts";
import { seconds, until } from "../timing.ts";
import { configOf } from "./config.ts";

const waiting = { everyMs: 25, timeoutMs: 1_800_000 };

const isUpToDate = ({ ranges }) =>
  ranges.length > 0 && ranges.every(({ status }) => status === "provisional" || status === "complete");

function hasCaughtUp({ streams, jobs }) {
  const failure = [...streams, ...jobs].flatMap(({ failures }) => failures)[0];
  if (failure) throw new Error(`The run failed: ${JSON.stringify(failure)}`);
  return streams.every(({ accepted, unread }) => accepted > 0 && unread === 0) && jobs.every(isUpToDate);
}

/**
 * The seconds that a live run takes to read its topics and bring its jobs up to date. A live run would keep its
 * last records for a segment to fill, so the time includes stopping it and archiving those.
 */
async function catchUp(work, root) {
  const continuum = await open(configOf(work), { root });
  const stop = new AbortController();
  const time = await seconds(async () => {
    const isDone = async () => hasCaughtUp(await continuum.status());
    const watching = until(isDone, () => "The live run never caught up.", waiting);
    await Promise.all([continuum.run({ signal: stop.signal }), watching.finally(() => stop.abort())]);
    await continuum.archive();
  });
  await continuum.close();
  return time;
}

answerParent({ catchUp }, () => {});
