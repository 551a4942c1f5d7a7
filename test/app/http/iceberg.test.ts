import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { testProject } from "../../core/project.ts";
import { during, hourly, readings } from "../../core/readings.ts";

const token = "a-dummy-token-for-reading-only";

async function served(iceberg: boolean) {
  const project = await testProject({ jobs: [hourly()], iceberg, http: { tokens: { read: [token] } } });
  await project.app.append("readings", during(0, 2));
  await project.run();
  const server = await project.app.serve({ port: 0 });
  onTestFinished(() => server.close());
  const ask = async (path: string, init: RequestInit = {}) => {
    const headers = { authorization: `Bearer ${token}`, ...(init.body && { "content-type": "application/json" }) };
    const response = await fetch(`${server.url}/iceberg/v1${path}`, { headers, ...init });
    const text = await response.text();
    return { status: response.status, body: text && JSON.parse(text) };
  };
  return { project, app: project.app, ask };
}

test("the REST catalog lists and loads tables for a token that may read, and changes nothing", async () => {
  const { app, ask } = await served(true);
  expect((await ask("/config?warehouse=any")).body).toMatchObject({ defaults: {}, overrides: {} });
  expect((await ask("/namespaces")).body).toEqual({ namespaces: [["streams"], ["jobs"]] });
  expect((await ask("/namespaces?parent=jobs")).body).toEqual({ namespaces: [] });
  expect((await ask("/namespaces/jobs/tables?pageToken=")).body).toEqual({
    identifiers: [{ namespace: ["jobs"], name: "hourly" }],
  });
  const table = "/namespaces/jobs/tables/hourly";
  const { metadataLocation } = (await app.catalog("hourly")).iceberg;
  expect((await ask(`${table}?snapshots=all`)).body).toMatchObject({
    "metadata-location": metadataLocation,
    metadata: JSON.parse(readFileSync(metadataLocation, "utf8")),
  });
  expect(await ask(table, { method: "HEAD" })).toMatchObject({ status: 200 });
  expect(await ask(`${table}/metrics`, { method: "POST", body: "{}" })).toMatchObject({ status: 200 });

  const refusals = [
    [table, { headers: {} }, 401, "NotAuthorizedException"],
    ["/config", { headers: {} }, 401, "NotAuthorizedException"],
    [table, { method: "DELETE" }, 403, "ForbiddenException"],
    [table, { method: "POST", body: "{}" }, 403, "ForbiddenException"],
    ["/namespaces/streams/tables/hourly", {}, 404, "NoSuchTableException"],
    ["/namespaces/jobs%1Fhourly/tables/snapshots", {}, 404, "NoSuchTableException"],
    ["/namespaces/other", {}, 404, "NoSuchNamespaceException"],
  ] as const;
  for (const [path, init, code, type] of refusals)
    expect(await ask(path, init), path).toMatchObject({ status: code, body: { error: { code, type } } });
});

test("without iceberg in the config, the catalog says how to turn it on", async () => {
  const { ask } = await served(false);
  expect((await ask("/config")).body.error.message).toContain("Set iceberg: true");
});

test("a job that has left the config is no longer served, since its rows would be frozen", async () => {
  const { project } = await served(true);
  const server = await (await project.another({ jobs: [], streams: [readings()], http: {} })).serve({ port: 0 });
  onTestFinished(() => server.close());
  const tables = `${server.url}/iceberg/v1/namespaces/jobs/tables`;
  expect(await (await fetch(tables)).json()).toEqual({ identifiers: [] });
  expect((await fetch(`${tables}/hourly`)).status).toBe(404);
});
