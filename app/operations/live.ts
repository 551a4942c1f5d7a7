import { invalid } from "../../core/base/errors.ts";
import { limits } from "../../core/base/limits.ts";
import { parseDuration } from "../../core/base/time/duration.ts";
import { parseInstant } from "../../core/base/time/instant.ts";
import { waitForChange } from "../../core/catalog/watch.ts";
import type { FeedPage } from "../../core/serving/reports/reports.ts";
import { changesOf } from "../../core/serving/views/published.ts";
import type { Continuum, ReadAllOptions, View } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

export function live(project: OpenProject): Pick<Continuum, "readAll" | "view"> {
  const { runtime, views } = project;
  const { catalog, clock } = runtime;

  async function readAll(options: ReadAllOptions, signal: AbortSignal): Promise<FeedPage> {
    const { after, from, limit = limits.feedRecordsDefault, wait = "0s" } = options;
    if (!(Number.isInteger(limit) && limit >= 1 && limit <= limits.feedRecordsMax))
      throw invalid(`The limit is ${limit}.`, `Give a whole number from 1 to ${limits.feedRecordsMax}.`);
    if (after !== undefined && from !== undefined)
      throw invalid('Both "after" and "from" say where to begin.', "Give only one of them.");
    const feed = project.feedOf(options.streams);
    const deadline = clock.now() + Math.min(parseDuration(wait, '"wait"'), limits.feedWaitMsMax);
    // A stamp is in microseconds.
    let start = { after, stamp: from === undefined ? undefined : 1000 * parseInstant(from, clock.now(), '"from"') };
    while (true) {
      const snapshot = await project.withRetries("reading the catalog", signal, () => catalog.snapshot());
      const page =
        start.after !== undefined && feed.isCaughtUp(snapshot, start.after)
          ? { records: [], holes: [], cursor: start.after, more: false }
          : await project.feedReads.runExclusive(() =>
              project.task("reading the global log", signal, (task) => feed.read(task, start, limit)),
            );
      const leftMs = deadline - clock.now();
      if (page.records.length + page.holes.length > 0 || page.more || leftMs <= 0 || signal.aborted) return page;
      start = { after: page.cursor, stamp: undefined };
      await waitForChange(
        runtime,
        { keys: feed.keys, isIn: (seen) => !feed.isCaughtUp(seen, page.cursor) },
        Math.min(leftMs, limits.viewEveryMs),
        signal,
      );
    }
  }

  return {
    readAll: (options = {}) => project.work(options.signal, (signal) => readAll(options, signal)),
    view: (request) =>
      project.work(undefined, async (): Promise<View> => {
        const id = typeof request === "string" ? request : await views.ask(request);
        await views.find(id);
        return {
          id,
          snapshot: () =>
            project.work(undefined, async () => structuredClone((await (await views.find(id)).current()).snapshot())),
          async *updates({ signal } = {}) {
            const view = await project.work(undefined, () => views.find(id));
            for await (const published of view.updates(signal)) yield structuredClone(published.snapshot());
          },
          async *changes({ signal } = {}) {
            const view = await project.work(undefined, () => views.find(id));
            for await (const changes of changesOf(view.updates(signal))) yield structuredClone(changes);
          },
        };
      }),
  };
}
