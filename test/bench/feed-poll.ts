import { stream, t } from "../../app/index.ts";
import { updateStream } from "../core/catalog/update-stream.ts";
import { benchProject } from "./bench-project.ts";
import { report } from "./report.ts";
import { inTurns, seconds } from "./timing.ts";

/** A request to `/v1/all` with a cursor that has caught up. The streams' history is noted in the catalog alone. */
export async function feedPoll({ scale, runs }) {
  const polls = Math.ceil(2000 * scale);
  const [sides, projects] = [[], []];
  for (const count of [1000, 10]) {
    const streams = Array.from({ length: count }, (_, at) =>
      stream(`stream-${at}`, { columns: { at: t.timestamp() }, time: "at" }),
    );
    const { continuum, runtime, remove } = await benchProject({ streams });
    projects.push(remove);
    await runtime.catalog.commit((draft) => {
      for (const [at, { name }] of streams.entries()) {
        const end = 1000 + ((at * 7919) % 1e6);
        updateStream(draft, name, () => ({
          partitions: { "1/0": { start: 0, end, logStart: 0, stable: end, newest: 0 } },
        }));
      }
    });
    const { url } = await continuum.serve({ port: 0 });
    const { cursor } = await continuum.readAll({ from: "now+1s" });
    const poll = async () => {
      for (let done = 0; done < polls; done++) {
        const page = await (await fetch(`${url}/v1/all?after=${cursor}`)).json();
        if (page.cursor !== cursor || page.more) throw new Error("The poll found something new.");
      }
    };
    sides.push(async () => (1000 * (await seconds(poll))) / polls);
  }
  const [many, few] = await inTurns(runs, sides);
  report("A poll of the global log with nothing new, by streams", ["1,000", many], ["10", few], undefined, "ms");
  for (const remove of projects) await remove();
}
