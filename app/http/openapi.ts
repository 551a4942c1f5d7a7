import { z } from "zod";
import { readManifest } from "../own-package.ts";
import { replies } from "./replies.ts";
import { json, type Route } from "./route.ts";

/** Only the messages between sites refer to themselves, so the names of such parts can't clash. */
const definitions: Record<string, unknown> = {};

function schemaOf(shape: z.ZodType): z.core.JSONSchema.BaseSchema {
  const text = JSON.stringify(z.toJSONSchema(shape, { io: "input" })).replaceAll("#/$defs/", "#/components/schemas/");
  const { $schema: _, $defs, ...schema } = JSON.parse(text) as z.core.JSONSchema.BaseSchema;
  Object.assign(definitions, $defs);
  return schema;
}

function operationOf({ path, summary, role, query, body, reply, alsoGives = [] }: Route): object {
  const named = path.includes("{name}")
    ? [{ name: "name", in: "path", required: true, schema: { type: "string" } }]
    : [];
  const asked = Object.entries(query ? (schemaOf(query).properties ?? {}) : {});
  const others = Object.fromEntries(alsoGives.map((type) => [type, {}]));
  return {
    summary,
    ...(role === "admin" && { description: "It needs an admin token." }),
    security: role === "anyone" ? [] : [{ token: [] }],
    parameters: [...named, ...asked.map(([name, schema]) => ({ name, in: "query", schema }))],
    ...(body && { requestBody: { required: true, content: { [json]: { schema: schemaOf(body) } } } }),
    responses: {
      200: { description: "Done", content: { ...(reply && { [json]: { schema: schemaOf(reply) } }), ...others } },
      default: {
        description: "Refused or failed",
        content: { [json]: { schema: { $ref: "#/components/schemas/Error" } } },
      },
    },
  };
}

export function openApi(routes: readonly Route[]): object {
  const paths: Record<string, object> = {};
  for (const each of routes) paths[each.path] = { ...paths[each.path], [each.method.toLowerCase()]: operationOf(each) };
  return {
    openapi: "3.1.0",
    info: { title: "Continuum", version: readManifest().version },
    paths,
    components: {
      schemas: { ...definitions, Error: schemaOf(replies.error) },
      securitySchemes: {
        token: { type: "http", scheme: "bearer", description: "Needed only if the config sets tokens." },
      },
    },
  };
}
