import { z } from "zod";
import { limits } from "../../core/base/limits.ts";
import { arrowTable } from "../../core/base/schema/arrow.ts";
import { describeType, mapValues } from "../../core/base/schema/data-type.ts";
import { parseBounds, parseInstant } from "../../core/base/time/instant.ts";
import { declaredColumns } from "../../core/plan/stream-spec.ts";
import { queryColumns } from "../../core/serving/reports/query.ts";
import { rangeNote } from "../../core/serving/reports/range-note.ts";
import { rowPage } from "../../core/serving/reports/row-page.ts";
import { timelineReport } from "../../core/serving/reports/timeline-report.ts";
import { whereOf } from "../conditions.ts";
import { httpLimits } from "./limits.ts";
import { replies } from "./replies.ts";
import { arrowStream, bounds, Content, count, flag, type Route, route, several } from "./route.ts";

const recordsMax = limits.feedRecordsMax;

function rowsRoute(kind: "job" | "stream"): Route {
  return route({
    method: "GET",
    path: `/v1/${kind}s/{name}/rows`,
    summary: `A page of a ${kind}'s rows, in time order. As Arrow, the Continuum-Next and Continuum-Note headers have next and note.`,
    role: "read",
    isQuery: true,
    query: z.strictObject({
      ...bounds,
      limit: count(httpLimits.rowsMax),
      ...(kind === "stream" && { at: z.string().optional().describe("For a table: its rows as they were then") }),
      where: several.describe(
        "COLUMN=VALUE, where the value may be null. Repeat it for more values, or for more columns that must all match. Give it with every page.",
      ),
      after: z.string().optional(),
      order: z.enum(["oldest", "newest"]).optional(),
      require: z.literal("complete").optional().describe("Answer 409 unless the whole range is complete"),
    }),
    reply: replies.rows,
    alsoGives: [arrowStream],
    async handle({ project, name, query, headers, signal }) {
      const source = project[kind](name);
      const now = project.runtime.clock.now();
      const asked = {
        range: parseBounds(query, now),
        at: typeof query.at === "string" ? parseInstant(query.at, now, '"at"') : undefined,
        where: whereOf([query.where ?? []].flat(), "where"),
        requireComplete: query.require === "complete",
        limit: query.limit ?? httpLimits.rowsDefault,
        after: query.after,
        newestFirst: query.order === "newest",
      };
      const page = await project.task(`reading "${name}"`, signal, (task) => rowPage(task, source, asked));
      if (!headers.accept?.includes("application/vnd.apache.arrow")) return page;
      const layout = headers.accept.includes("arrow.file") ? "file" : "stream";
      const [{ tableToIPC }, table] = await Promise.all([
        import("apache-arrow"),
        arrowTable(queryColumns(source), page.rows),
      ]);
      return new Content(`application/vnd.apache.arrow.${layout}`, tableToIPC(table, layout), {
        headers: {
          ...(page.next && { "continuum-next": page.next }),
          ...(page.note && { "continuum-note": page.note }),
        },
      });
    },
  });
}

export const reportRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/project",
    summary: "The streams and jobs, and what the caller may do",
    role: "read",
    reply: replies.project,
    handle: async ({ project, role }) => ({
      role,
      streams: project.streams.map((stream) => ({
        name: stream.name,
        columns: mapValues(declaredColumns(stream), describeType),
      })),
      jobs: project.jobs.map(({ name, plan, joins }) => ({
        name,
        columns: mapValues(plan.columns, describeType),
        joins: joins.map((join) => join.name),
      })),
    }),
  }),
  route({
    method: "GET",
    path: "/v1/status",
    summary: "Each job's ranges by status, its sinks, and each stream's backlog",
    role: "read",
    reply: replies.status,
    handle: ({ continuum }) => continuum.status(),
  }),
  route({
    method: "GET",
    path: "/v1/timeline",
    summary: "Where every stream's records are, and which of them each job has computed",
    role: "read",
    query: z.strictObject(bounds),
    reply: replies.timeline,
    checksSize: true,
    async handle({ project, query }) {
      const { catalog, clock, tasks } = project.runtime;
      return timelineReport(tasks.pages, await catalog.snapshot(), project, parseBounds(query, clock.now()));
    },
  }),
  route({
    method: "GET",
    path: "/v1/streams/{name}/catalog",
    summary: "Which tier holds which time range, and the holes",
    role: "read",
    query: z.strictObject({ ...bounds, files: flag }),
    reply: replies.catalog,
    checksSize: true,
    handle: ({ continuum, name, query }) => continuum.catalog(name, query),
  }),
  rowsRoute("stream"),
  rowsRoute("job"),
  route({
    method: "GET",
    path: "/v1/jobs/{name}/joins",
    summary: "Unmatched records, a summary, or one key's story",
    role: "read",
    isQuery: true,
    query: z.strictObject({
      ...bounds,
      join: z.string().optional(),
      side: z.enum(["left", "right"]).optional(),
      state: z.enum(["matched", "pending", "expired"]).optional(),
      key: several.describe("Once for each column of the key"),
      summary: flag,
      buckets: count(1000),
      limit: count(recordsMax),
      after: z.string().optional(),
    }),
    reply: replies.joins,
    checksSize: true,
    handle: ({ continuum, name, query }) => continuum.joins(name, query),
  }),
  route({
    method: "POST",
    path: "/v1/jobs/{name}/rerun",
    summary: "Recomputes a range, or with dryRun shows what that would change",
    role: "admin",
    checksSize: true,
    body: z.strictObject({
      ...bounds,
      dryRun: z.boolean().optional(),
      diff: z.boolean().optional().describe("With dryRun: list the rows that would change, before and after"),
      limit: z.int().min(0).max(httpLimits.rowsMax).optional(),
    }),
    reply: replies.rerun,
    // Only a dry run stops when its client leaves. A real re-run goes on.
    async handle({ project, continuum, name, body, signal }) {
      const note = rangeNote(project.job(name), parseBounds(body, project.runtime.clock.now()));
      return { ...(await continuum.rerun(name, { ...body, ...(body.dryRun && { signal }) })), note };
    },
  }),
];
