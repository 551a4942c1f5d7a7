import { z } from "zod";
import { rowReader } from "../../core/base/schema/values.ts";
import { replyRows } from "../../core/serving/budget/reply-size.ts";
import { answeringSql, selectSql, typeNames } from "../operations/sql.ts";
import { httpLimits } from "./limits.ts";
import { replies } from "./replies.ts";
import { type Route, route } from "./route.ts";

export const sqlRoute: Route = route({
  method: "POST",
  path: "/v1/sql",
  summary: "Answers one SELECT, in DuckDB's SQL, over streams, tables and jobs' results",
  role: "read",
  isQuery: true,
  checksSize: true,
  body: z.strictObject({
    query: z.string(),
    limit: z.int().min(0).max(httpLimits.rowsMax).optional().describe("Past this many rows, the reply is truncated"),
    require: z.literal("complete").optional().describe("Answer 409 unless every range that it reads is complete"),
  }),
  reply: replies.sql,
  handle: ({ project, body: { query, limit = httpLimits.rowsDefault, require }, signal }) =>
    project.task(answeringSql, signal, async (task) => {
      const { columns, rows, incomplete } = await selectSql(project, task, query, { limit: limit + 1, require });
      const values = await replyRows(task, rows);
      return {
        columns: typeNames(columns),
        rows: values.slice(0, limit).map(rowReader(columns)),
        truncated: values.length > limit,
        incomplete,
      };
    }),
});
