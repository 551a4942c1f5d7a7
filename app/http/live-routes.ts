import { z } from "zod";
import { invalid } from "../../core/base/errors.ts";
import { limits } from "../../core/base/limits.ts";
import { toJson } from "../../core/base/schema/values.ts";
import type { Duration } from "../../core/base/time/duration.ts";
import { changesOf } from "../../core/serving/views/published.ts";
import { viewRequestShape } from "../../core/serving/views/view-request.ts";
import { errorReply } from "./refusal.ts";
import { replies } from "./replies.ts";
import { Content, count, flag, json, type Route, route, several, time } from "./route.ts";

export const eventStream = "text/event-stream";

/** Events stay text. Buffers that each lived until a view's next change would bring on full garbage collections. */
async function* eventsOf<Update>(
  updates: AsyncIterable<Update>,
  textOf: (update: Update) => string,
): AsyncIterable<string> {
  try {
    for await (const update of updates) yield `data: ${textOf(update)}\n\n`;
  } catch (error) {
    yield `event: failure\ndata: ${toJson({ error: errorReply(error).error })}\n\n`;
  }
}

export const liveRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/all",
    summary: "A page of the global log: every stream's records as one feed",
    role: "read",
    query: z.strictObject({
      after: z.string().optional().describe("The cursor of an earlier page"),
      from: time.optional().describe("Begin at this commit time"),
      limit: count(limits.feedRecordsMax),
      stream: several.describe("Only these streams"),
      wait: z.string().optional().describe("How long to wait for news, such as 10s"),
    }),
    reply: replies.feed,
    handle: ({ continuum, query: { stream, wait, after, ...query }, signal }) =>
      continuum.readAll({
        ...query,
        // A client that has no cursor yet may send an empty one.
        after: after || undefined,
        streams: stream === undefined ? undefined : [stream].flat(),
        wait: wait as Duration | undefined,
        signal,
      }),
  }),
  route({
    method: "POST",
    path: "/v1/views",
    summary: "Starts or finds a live view",
    role: "read",
    body: viewRequestShape,
    reply: replies.viewId,
    handle: async ({ project, body }) => ({ id: await project.views.ask(body) }),
  }),
  route({
    method: "GET",
    path: "/v1/views/{name}",
    summary: "A view's snapshot, by its id; or as server-sent events, a snapshot after each change",
    role: "read",
    query: z.strictObject({ changes: flag.describe("With server-sent events, send only the rows that have changed") }),
    reply: replies.view,
    alsoGives: [eventStream],
    async handle({ project, name, query, headers, signal }) {
      const view = await project.views.find(name);
      const isStream = headers.accept?.includes(eventStream) ?? false;
      if (query.changes && !isStream)
        throw invalid(
          '"changes" is for a stream of events.',
          `Send the header "Accept: ${eventStream}", or leave it out.`,
        );
      if (!isStream) return new Content(json, (await view.current(signal)).text);
      const updates = view.updates(signal);
      const events = query.changes ? eventsOf(changesOf(updates), toJson) : eventsOf(updates, ({ text }) => text);
      return new Content(eventStream, events);
    },
  }),
];
