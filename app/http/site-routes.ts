import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { NotFoundError } from "../../core/base/errors.ts";
import { limits } from "../../core/base/limits.ts";
import { describeType, mapValues } from "../../core/base/schema/data-type.ts";
import { asksForRows, requestShape } from "../../core/federation/messages.ts";
import { answerHeader } from "../../core/federation/replies.ts";
import { type Caller, onwardHeader, type Site } from "../../core/federation/site.ts";
import type { OpenProject } from "../open-project.ts";
import { bearerOf, type Role } from "./access.ts";
import { httpLimits } from "./limits.ts";
import { Refusal } from "./refusal.ts";
import { arrowStream, Content, type Route, route } from "./route.ts";

function siteOf({ runtime: { site } }: OpenProject): Site {
  if (site) return site;
  throw new NotFoundError("This project is not a site.", 'Add "site" to its config.');
}

function callerOf(headers: IncomingHttpHeaders, role: Role): Caller {
  const onward = headers[onwardHeader];
  return {
    token: bearerOf(headers.authorization) || undefined,
    onward: typeof onward === "string" ? onward : undefined,
    isOwn: role !== "anyone",
  };
}

/** How many answers with rows each site is making or sending. */
const sending = new WeakMap<Site, number>();

/** Counts an answer until its connection closes, or refuses it if the site is sending too many. */
function admitAnswer(site: Site, closed: AbortSignal): void {
  const count = (): number => sending.get(site) ?? 0;
  if (count() >= httpLimits.siteAnswersMax)
    throw new Refusal(503, "Too many answers are being sent.", "Try again shortly.");
  sending.set(site, count() + 1);
  closed.addEventListener("abort", () => sending.set(site, count() - 1));
}

/** Anyone may call these routes. A caller's groups decide which exports it sees. */
export const siteRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/exports",
    summary: "This site's exports that the caller may read",
    role: "anyone",
    reply: z.looseObject({
      site: z.string(),
      exports: z.array(
        z.looseObject({ name: z.string(), columns: z.record(z.string(), z.string()), time: z.string().nullable() }),
      ),
    }),
    async handle({ project, headers, role }) {
      const site = siteOf(project);
      const exports = site.exportsFor(callerOf(headers, role));
      return {
        site: site.spec.name,
        exports: exports.map(({ name, plan, time }) => ({
          name,
          columns: mapValues(plan.columns, describeType),
          time: time ?? null,
        })),
      };
    },
  }),
  route({
    method: "POST",
    path: "/v1/exports/{name}",
    summary:
      "What one site asks another of an export. Rows come as Arrow, with the JSON in the Continuum-Answer header.",
    role: "anyone",
    body: requestShape,
    reply: z.looseObject({
      path: z.array(z.string()).describe("The sites that it went through; the last one answered"),
      answer: z.unknown(),
    }),
    alsoGives: [arrowStream],
    async handle({ project, name, body: request, headers, role, signal, cutOffAfter }) {
      const site = siteOf(project);
      if (asksForRows(request.question)) admitAnswer(site, signal);
      cutOffAfter(limits.siteAnswerMsMax);
      const { body, ...reply } = await project.work(signal, (stop) =>
        site.serve({ ...request, name }, callerOf(headers, role), project.runtime, stop),
      );
      return body
        ? new Content(arrowStream, body, {
            headers: { [answerHeader]: Buffer.from(JSON.stringify(reply)).toString("base64url") },
          })
        : reply;
    },
  }),
];
