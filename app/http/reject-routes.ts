import { z } from "zod";
import { invalid, NotFoundError } from "../../core/base/errors.ts";
import { timestampRange } from "../../core/base/time/instant.ts";
import { offsetsOf, partitionKeyOf } from "../../core/catalog/offsets.ts";
import { fitRejects, nameOf, type Reject } from "../../core/serving/reports/reject-cuts.ts";
import { wholeJobReject, wholeStreamReject } from "../../core/serving/reports/rejects-report.ts";
import { replies } from "./replies.ts";
import { bounds, count, type Route, route, type Served } from "./route.ts";

const rejectsDefault = 100;
const rejectsMax = 1000;

function rejectsRoute(kind: "job" | "stream"): Route {
  return route({
    method: "GET",
    path: `/v1/${kind}s/{name}/rejects`,
    summary: kind === "job" ? "Records that a job could not process" : "Messages that didn't decode",
    role: "read",
    isQuery: true,
    query: z.strictObject({
      ...bounds,
      limit: count(rejectsMax),
      whole: z.string().optional().describe("The cut.whole of one reject, to get only that one, with nothing cut"),
    }),
    reply: replies.rejects,
    async handle(asked) {
      const { project, continuum, name } = asked;
      const { whole, ...query } = asked.query;
      if (whole === undefined) {
        const { total, rejects } = await continuum.rejects(project[kind](name), { limit: rejectsDefault, ...query });
        return { total, rejects: fitRejects(rejects) };
      }
      if (Object.keys(query).length > 0)
        throw invalid('"whole" names one reject.', 'Leave out "from", "to" and "limit".');
      const reject = await (kind === "job" ? findJobReject : findStreamReject)(asked, name, whole);
      if (reject) return { total: 1, rejects: [reject] };
      throw new NotFoundError(
        `"${name}" has no reject "${whole.slice(0, 100)}".`,
        'Give "whole" the "cut.whole" of one that is listed now.',
      );
    },
  });
}

async function findStreamReject({ project }: Served, name: string, whole: string): Promise<Reject | undefined> {
  const stream = project.stream(name);
  const match = /^(\d{1,9})_(\d{1,9})_(\d{1,15})$/.exec(whole);
  if (!match) return undefined;
  const [source = 0, partition = 0, offset = 0] = match.slice(1).map(Number);
  const at = offsetsOf([{ lane: partitionKeyOf(source, partition), from: offset, to: offset + 1 }]);
  return project.task("reading a reject", undefined, (task) => wholeStreamReject(task, stream, at));
}

async function findJobReject({ project, continuum }: Served, name: string, whole: string): Promise<Reject | undefined> {
  const job = project.job(name);
  const [, time, digest] = /^(-?\d{1,15})_([0-9a-f]{64})$/.exec(whole) ?? [];
  if (!digest) return undefined;
  const ms = Number(time);
  const own = await project.task("reading a reject", undefined, (task) => wholeJobReject(task, job, ms, digest));
  if (own) return own;
  // It may be a row that a sink refused. Those are listed whole, and cut only by this route.
  const range = ms <= timestampRange.from ? {} : { from: ms, to: ms + 1 };
  const { rejects } = await continuum.rejects(job, { ...range, limit: rejectsMax });
  return rejects.find((reject) => nameOf(reject) === whole);
}

export const rejectRoutes: readonly Route[] = [rejectsRoute("stream"), rejectsRoute("job")];
