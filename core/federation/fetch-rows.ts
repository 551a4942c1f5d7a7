import { taskGroup } from "../base/concurrency.ts";
import { assert, isKind, messageOf } from "../base/errors.ts";
import type { Schema } from "../base/schema/data-type.ts";
import type { Relation } from "../sql/text.ts";
import type { SqlTask } from "../storage/tasks/task.ts";
import { receive } from "./arrow-wire.ts";
import type { AnswerOf, Question } from "./messages.ts";
import { down } from "./replies.ts";
import type { Site } from "./site.ts";
import type { ExportName } from "./sources.ts";

/** An export, and the sites that lead to it, if those are known. */
interface Target {
  readonly from: ExportName;
  readonly route: readonly string[] | undefined;
}

interface FetchedRows<Answer> {
  readonly path: readonly string[];
  readonly answer: Answer;
  readonly rows: Relation;
  readonly bytes: number;
}

/** Rows may take long to compute, so we wait for as long as their site goes on answering short questions. */
export async function fetchRows<Kind extends "rows" | "copy">(
  site: Site,
  task: SqlTask,
  target: Target,
  question: Question & { readonly kind: Kind },
  columns: Schema,
): Promise<FetchedRows<AnswerOf<Kind>>> {
  const ended = new AbortController();
  let fetched: FetchedRows<AnswerOf<Kind>> | undefined;
  const download = async (stop: AbortSignal): Promise<void> => {
    const { path, answer, body } = await site.ask<Kind>(target.from, question, { route: target.route, signal: stop });
    const received = await receive(task.sql, body, columns, answer.rows).catch((error: unknown) => {
      if (isKind(error, "unavailable")) throw error;
      throw down(path.at(-1) ?? "", `its rows broke off, or are not what was asked for (${messageOf(error)})`);
    });
    fetched = { ...received, path, answer };
    ended.abort();
  };
  const signal = task.signal ? AbortSignal.any([task.signal, ended.signal]) : ended.signal;
  await taskGroup(signal, [download, (stop) => pingUntilStopped(site, target, stop)]);
  task.signal?.throwIfAborted();
  assert(fetched, "a download that neither failed nor was stopped has its rows");
  return fetched;
}

/** Throws as soon as the export's site fails to answer. */
async function pingUntilStopped(site: Site, { from, route }: Target, stop: AbortSignal): Promise<void> {
  while (true) {
    await site.context.clock.sleep(site.spec.timeoutMs, stop);
    if (stop.aborted) return;
    await site.ask(from, { kind: "describe", times: [] }, { route, signal: stop });
  }
}
