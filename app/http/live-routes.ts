import { z } from "zod";
import { limits } from "../../core/base/limits.ts";
import { toJson } from "../../core/base/schema/values.ts";
import type { Duration } from "../../core/base/time/duration.ts";
import type { Published } from "../../core/serving/views/live-view.ts";
import { viewRequestShape } from "../../core/serving/views/view-request.ts";
import { errorReply } from "./refusal.ts";
import { replies } from "./replies.ts";
import { Content, count, json, type Route, route, several, time } from "./route.ts";

export const eventStream = "text/event-stream";

/** Every client of a view is sent the same bytes. */
const events = new WeakMap<Published, Uint8Array>();

async function* eventsOf(updates: AsyncIterable<Published>): AsyncIterable<Uint8Array> {
  try {
    for await (const published of updates) {
      const event = events.get(published) ?? Buffer.from(`data: ${published.text}\n\n`);
      events.set(published, event);
      yield event;
    }
  } catch (error) {
    yield Buffer.from(`event: failure\ndata: ${toJson({ error: errorReply(error).error })}\n\n`);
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
    reply: replies.view,
    alsoGives: [eventStream],
    async handle({ project, name, headers, signal }) {
      const view = await project.views.find(name);
      if (headers.accept?.includes(eventStream)) return new Content(eventStream, eventsOf(view.updates(signal)));
      return new Content(json, (await view.current(signal)).text);
    },
  }),
];
