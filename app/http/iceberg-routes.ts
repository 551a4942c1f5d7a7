import { z } from "zod";
import { NotFoundError } from "../../core/base/errors.ts";
import { type IcebergNamespace, type IcebergTableEntry, icebergNamespaces } from "../../core/catalog/iceberg-tables.ts";
import type { Snapshot } from "../../core/catalog/snapshot.ts";
import { readJson } from "../../core/iceberg/publish.ts";
import { publishedTable } from "../../core/iceberg/tables.ts";
import type { OpenProject } from "../open-project.ts";
import { type ErrorReply, Refusal } from "./refusal.ts";
import { type Route, route } from "./route.ts";

// The read-only part of Iceberg's REST catalog protocol. Engines get a table's metadata here, and then read the store
// with credentials of their own.

const root = "/iceberg/v1";

/** Engines add parameters for paging, warehouses and the like, none of which changes an answer here. */
const anyQuery = z.looseObject({});
const anyReply = z.looseObject({});

const endpoints = [
  "GET /v1/{prefix}/namespaces",
  "GET /v1/{prefix}/namespaces/{namespace}",
  "HEAD /v1/{prefix}/namespaces/{namespace}",
  "GET /v1/{prefix}/namespaces/{namespace}/tables",
  "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}",
  "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}",
];

function reading(path: string, summary: string, handle: Route<typeof anyQuery>["handle"]): Route {
  return route({
    method: "GET",
    path: root + path,
    summary: `Iceberg: ${summary}`,
    role: "read",
    query: anyQuery,
    reply: anyReply,
    async handle(asked) {
      if (!asked.project.iceberg)
        throw new NotFoundError("This project publishes no Iceberg tables.", "Set iceberg: true in its config.");
      return handle(asked);
    },
  });
}

/** By name. The table of a stream or job that has left the config is no longer kept up, and so is left out. */
function tablesIn(
  project: OpenProject,
  snapshot: Snapshot,
  namespace: IcebergNamespace,
): Map<string, IcebergTableEntry> {
  const tables = project[namespace].flatMap(({ name }) => {
    const entry = publishedTable(snapshot, project.runtime.store, `${namespace}/${name}`);
    return entry ? [[name, entry] as const] : [];
  });
  return new Map(tables);
}

async function listTables(project: OpenProject, namespace: IcebergNamespace): Promise<object> {
  const names = [...tablesIn(project, await project.runtime.catalog.snapshot(), namespace).keys()];
  return { identifiers: names.sort().map((name) => ({ namespace: [namespace], name })) };
}

function loadTable(project: OpenProject, namespace: IcebergNamespace, name: string): Promise<object> {
  return project.task("reading an Iceberg table", undefined, async (task) => {
    const entry = tablesIn(project, await task.snapshot(), namespace).get(name);
    if (!entry) {
      throw new NotFoundError(
        `There is no Iceberg table ${namespace}.${name}.`,
        `A run publishes one for each of the config's ${namespace}.`,
      );
    }
    return {
      "metadata-location": task.locate(entry.metadata),
      metadata: await readJson(task, entry.metadata),
      config: {},
    };
  });
}

function namespaceRoutes(namespace: IcebergNamespace): Route[] {
  const path = `/namespaces/${namespace}`;
  return [
    reading(path, `the namespace ${namespace}`, async () => ({ namespace: [namespace], properties: {} })),
    reading(`${path}/tables`, `the tables of ${namespace}`, ({ project }) => listTables(project, namespace)),
    reading(`${path}/tables/{name}`, "a table's metadata", ({ project, name }) => loadTable(project, namespace, name)),
    route({
      method: "POST",
      path: `${root}${path}/tables/{name}/metrics`,
      summary: "Iceberg: an engine's report of a scan, which is ignored",
      role: "read",
      query: anyQuery,
      reply: anyReply,
      handle: async () => ({}),
    }),
  ];
}

export const icebergRoutes: readonly Route[] = [
  reading("/config", "the catalog's settings", async () => ({ defaults: {}, overrides: {}, endpoints })),
  reading("/namespaces", "the namespaces", async ({ query }) => ({
    namespaces: query.parent ? [] : icebergNamespaces.map((namespace) => [namespace]),
  })),
  ...icebergNamespaces.flatMap(namespaceRoutes),
];

export function isIcebergUrl(url: string): boolean {
  return url.startsWith(`${root}/`);
}

/** Why there is no route for a request under the catalog's address. */
export function noIcebergRoute(method: string): Error {
  if (method !== "GET" && method !== "HEAD")
    return new Refusal(403, "This Iceberg catalog is read-only.", "Write records to a stream instead.");
  return new NotFoundError(
    "This Iceberg catalog has no such thing.",
    `Its namespaces are ${icebergNamespaces.join(" and ")}.`,
  );
}

const exceptions: Readonly<Record<number, string>> = {
  400: "BadRequestException",
  401: "NotAuthorizedException",
  403: "ForbiddenException",
  503: "ServiceUnavailableException",
};

/** An error with the fields that Iceberg's clients read. Spark looks for a table such as `snapshots` only after this 404. */
export function asIcebergError(url: string, { status, error }: ErrorReply): object {
  const missing = url.includes("/tables/") ? "NoSuchTableException" : "NoSuchNamespaceException";
  const type = status === 404 ? missing : (exceptions[status] ?? "ServiceFailureException");
  return { error: { ...error, message: `${error.problem} ${error.remedy}`, type, code: status } };
}
