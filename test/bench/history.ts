import { once } from "node:events";
import pg from "pg";
import { postgres } from "../../app/index.ts";
import { freshDatabase, postgresUrl } from "../services.ts";
import { benchProject, forkScript } from "./bench-project.ts";
import { day, daySegments, seedHistory, segmentRecords } from "./long-history.ts";
import { report } from "./report.ts";
import { inTurns, millions } from "./timing.ts";
import { workload } from "./workload.ts";

export const historyCatalogs = { "history-sqlite": "SQLite", "history-postgres": "PostgreSQL" };

const measured = [
  ["status", "Opening a project and its status", "s"],
  ["query", "A query of one day's records and results", "s"],
  ["commit", "A commit", "s"],
  ["memory", "Peak memory of that process", "GiB"],
];

/** Years of commits would be vacuumed as they went, and the history is written in minutes. */
const commitsPerVacuum = 20;

async function runSql(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(text).finally(() => client.end());
}

async function seeded(segments, url) {
  const { orders, rollup } = workload();
  const project = await benchProject({ jobs: [rollup], ...(url && { catalog: postgres(url) }) });
  let commits = 0;
  const vacuum = () => url && ++commits % commitsPerVacuum === 0 && runSql(url, "VACUUM");
  await seedHistory(project, orders, rollup.spec, segments, vacuum);
  if (url) await runSql(url, "VACUUM");
  await project.continuum.close();
  return async () => {
    const request = { root: project.root, url, day, records: daySegments * segmentRecords };
    const child = await forkScript("history-run.ts", [JSON.stringify(request)]);
    const messages = [];
    child.on("message", (message) => messages.push(message));
    const [code] = await once(child, "close");
    if (code !== 0) throw new Error(`The measured process ended with code ${code}.`);
    return messages[0];
  };
}

/** What a new process pays for a million segments, to a thousand, with the same day in the middle of both. */
export async function history({ scale, runs, only = Object.keys(historyCatalogs) }) {
  const sizes = [1e6, 1e3].map((segments) => Math.max(Math.ceil(segments * scale), daySegments));
  for (const part of only) {
    const urls = part === "history-postgres" ? await Promise.all(sizes.map(() => freshDatabase())) : [];
    try {
      const sides = [];
      for (const [at, segments] of sizes.entries()) sides.push(await seeded(segments, urls[at]));
      const [long, short] = await inTurns(runs, sides);
      for (const [figure, title, unit] of measured) {
        const side = (at, turns) => [millions(sizes[at]), turns.map((turn) => turn[figure])];
        report(`S1. ${title} on ${historyCatalogs[part]}, by segments`, side(0, long), side(1, short), 1.5, unit);
      }
    } finally {
      for (const url of urls) {
        const name = pg.escapeIdentifier(new URL(url).pathname.slice(1));
        await runSql(postgresUrl, `DROP DATABASE ${name} WITH (FORCE)`);
      }
    }
  }
}
