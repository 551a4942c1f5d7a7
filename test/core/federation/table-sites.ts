import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Continuum, job, open, remote, stream, sum, t, tumbling } from "continuum-pipeline";
import { onTestFinished } from "vitest";
import { answerHeader } from "../../../core/federation/replies.ts";

export const token = "finance-0123456789abcdef";
export const hour = (n) => new Date(Date.UTC(2026, 4, 1, n));
export const hourOf = (date) => (date - hour(0)) / 3_600_000;
export const order = (n, cents, region = "north") => ({ region, cents, at: hour(n) });
export const orderColumns = { region: t.string(), cents: t.int(), at: t.timestamp() };
export const orders = stream("orders", { columns: orderColumns, time: "at", lateness: "0s" });

/** A group whose orders add up to nothing has no row, so a refund can delete one. */
export const hourlyOf = (options = {}, input = orders) =>
  job(
    "hourly",
    input
      .window(tumbling("1h"))
      .groupBy("region")
      .aggregate((each) => ({ cents: sum(each.cents) }))
      .where((row) => row.cents.ne(0)),
    options,
  );

export const columns = { windowStart: t.timestamp(), region: t.string(), cents: t.int() };
export const declared = { columns, time: "windowStart", key: ["windowStart", "region"] };
export const westHourly = remote("west/hourly", declared);
export const dailyOf = (table = westHourly, options = {}) =>
  job(
    "daily",
    table.window(tumbling("1d")).aggregate((row) => ({ cents: sum(row.cents) })),
    options,
  );

export const brief = async (app, source, options = {}) =>
  (await app.query(source, options)).map((row) => `${hourOf(row.windowStart)}: ${row.cents} ${row._status}`);

/** A project's folder, which can be opened again with other code. Opening it closes the project that had it. */
export function folder() {
  const root = mkdtempSync(join(tmpdir(), "continuum-"));
  const warnings = [];
  const note = (_, message) => warnings.push(message);
  let app: Continuum | undefined;
  onTestFinished(async () => {
    await app?.close();
    rmSync(root, { recursive: true, force: true });
  });
  async function reopen(config) {
    await app?.close();
    app = await open(config, { root, logger: { debug() {}, info() {}, warn: note, error: note } });
    return app;
  }
  return { root, warnings, open: reopen };
}

/** One address for a site that comes and goes. It counts the rows of each reply, and `before` can hold or fail one. */
async function relay() {
  const link = { target: undefined, url: "", sent: [], before: async (_question) => {} };
  const server = createServer(async (request, response) => {
    try {
      const body = Buffer.concat(await request.toArray());
      await link.before(JSON.parse(body).question);
      const { authorization = "" } = request.headers;
      const headers = { "content-type": "application/json", authorization };
      const reply = await fetch(link.target + request.url, { method: "POST", headers, body });
      const answer = reply.headers.get(answerHeader);
      if (answer) link.sent.push(JSON.parse(Buffer.from(answer, "base64url")).answer.rows);
      response.writeHead(reply.status, answer ? { [answerHeader]: answer } : {});
      response.end(Buffer.from(await reply.arrayBuffer()));
    } catch {
      response.destroy();
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  link.url = `http://127.0.0.1:${server.address().port}`;
  return link;
}

export async function westSite(hourly = hourlyOf(), from = hourly) {
  const place = folder();
  const link = await relay();
  const west = {
    link,
    root: place.root,
    app: undefined,
    async deploy(job, exported = job, more = {}) {
      const exports = [{ name: "hourly", from: exported, access: ["finance"] }];
      const site = { name: "west", exports, groups: { finance: [token] } };
      west.app = await place.open({ jobs: [job], site, ...more });
      link.target = (await west.app.serve({ port: 0 })).url;
    },
    async take(...records) {
      await west.app.append("orders", records);
      await west.app.run({ once: true });
    },
  };
  await west.deploy(hourly, from);
  return west;
}

export const eastConfig = (west, more = { jobs: [dailyOf()] }, site = {}) => ({
  ...more,
  site: { name: "east", peers: { west: { url: west.link.url, token } }, ...site },
});

export async function caughtUp(app, source = "daily") {
  await app.run({ once: true });
  return brief(app, source);
}
