import { readFileSync } from "node:fs";
import { Folder } from "../../app/cli/command.ts";
import { freePorts } from "./ports.ts";

export const airports = ["ewr", "jfk", "lga"];
const read = (path: string): string => readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8");

/**
 * The example's config, with more to share. Each airport also exports its weather; Newark's weather
 * is for controllers, of which LaGuardia is not one; and Newark, Kennedy and LaGuardia are a chain that ends in a loop.
 */
const config = `
import { stream, t } from "continuum-pipeline";
import example from "./example.ts";
const { AIRPORT } = process.env;
const here = (flow) => flow.where((row) => row.origin.eq(AIRPORT.toUpperCase()));
const weather = stream("weather", { columns: { origin: t.string(), observedAt: t.timestamp(), visibilityMiles: t.float() }, time: "observedAt" });
const next = { ewr: "jfk", jfk: "lga", lga: "ewr" }[AIRPORT];
const { site } = example;
export default {
  ...example,
  site: {
    ...site,
    next: [next],
    timeout: "3s",
    groups: { ...site.groups, controllers: ["controllers-0123456789"] },
    peers: AIRPORT === "jfk" ? { ...site.peers, ewr: { ...site.peers.ewr, token: "controllers-0123456789" } } : site.peers,
    exports: [
      ...site.exports,
      { name: "weather", from: here(weather), access: AIRPORT === "ewr" ? ["controllers"] : ["airports"] },
      { name: "weather-" + AIRPORT, from: here(weather), access: "public" },
    ],
  },
};`;

/** Three processes, each with its own airport's flights and weather. */
export async function startAirports() {
  const ports = await freePorts(airports.length);
  const files = { "continuum.config.ts": config, "example.ts": read("jobs/sites/continuum.config.ts") };
  const start = async (name, at) => {
    const folder = new Folder(files, { AIRPORT: name, PORTS: ports.join() });
    for (const feed of ["departures", "weather"]) {
      const [header, ...lines] = read(`data/flights/${feed}.csv`).trim().split(/\r?\n/);
      folder.write(
        "own.csv",
        [header, ...lines.filter((line) => line.split(",").includes(name.toUpperCase()))].join("\n"),
      );
      await folder.text(`ingest ${feed} own.csv --archive`);
    }
    await folder.text("advance departures --to 2013-03-02");
    const run = folder.start(`run --port ${ports[at]}`);
    await run.untilLogged("Running until");
    return [name, { folder, child: run.child, url: `http://127.0.0.1:${ports[at]}` }];
  };
  return Object.fromEntries(await Promise.all(airports.map(start)));
}
