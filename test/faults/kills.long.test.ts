import { s3 } from "continuum-pipeline";
import { expect, test } from "vitest";
import { findValue } from "../core/find-value.ts";
import { readWithPyiceberg } from "../iceberg/readers.ts";
import { s3Options } from "../services.ts";
import { Random } from "../simulator/random.ts";
import { Billing, differencesOf, shapes } from "./billing.ts";
import { patiently } from "./billing-process.ts";
import { bundleFirstRelease } from "./kills/first-release.ts";
import { Killer } from "./kills/killer.ts";
import { accountOf, leavers } from "./kills/leavers.ts";
import { Phases, phaseEdits } from "./kills/phases.ts";
import { Upgrade } from "./kills/upgrade.ts";

const killsWanted = Number(process.env.CONTINUUM_KILLS ?? 300);
/** A project is migrated only once, so the kills are shared among several. */
const killsPerProject = 50;
const seed = Number(process.env.CONTINUUM_SEED ?? 8);

/** The kills that each project aims to land in each phase. At least half as many must, over all the projects. */
const inMigration = { opening: 2, packing: 4 };
const afterwards = {
  backlog: 4,
  archiving: 6,
  iceberg: 6,
  "erase: search": 2,
  "erase: records": 4,
  "erase: results": 4,
  "erase: scrub": 4,
};

/** With small pages, a short history takes several commits to pack, and makes an index of several levels. */
const limits = { recentEntriesKept: 4, pageEntriesMax: 3, pagesPerCommitMax: 5, rootPagesMax: 4 };

test(`${killsWanted} kills leave every result, sink and Iceberg table right`, async () => {
  const random = new Random(seed);
  const firstRelease = await bundleFirstRelease();
  const phases = new Phases();
  const landed = [];
  while (landed.length < killsWanted) {
    const options = { segmentSize: 256 * 1024, segmentAge: "1s", iceberg: { every: "2s" }, limits };
    const billing = await Billing.start({ ...options, accountOf, edits: phaseEdits });
    const upgrade = await Upgrade.from(firstRelease, billing);
    expect(await placesOf(billing, leavers[0])).not.toEqual([]);

    const killer = new Killer(billing, phases, random);
    const kills = await killInMigration(killer, upgrade);
    while (kills.length < Math.min(killsPerProject, killsWanted - landed.length)) {
      const diedIn = await killer.kill(nextAim(kills, killer, random));
      kills.push(diedIn.filter((phase) => phase in afterwards));
    }
    landed.push(...kills);

    const run = await killer.cease();
    await checkAll(billing, killer.erased);
    await upgrade.checkKept();
    await run.kill();
    console.log(`${landed.length} kills. ${billing.sent} charges, and ${killer.erased.length} accounts erased.`);
  }
  const aims = Object.entries({ ...inMigration, ...afterwards });
  console.log("Kills inside each phase:", Object.fromEntries(aims.map(([phase]) => [phase, countIn(landed, phase)])));
  for (const [phase, aim] of aims)
    expect
      .soft(countIn(landed, phase), phase)
      .toBeGreaterThanOrEqual(Math.floor((aim * killsWanted) / killsPerProject / 2));
});

/** `kills` has, for each kill, the phases that it landed in. */
function countIn(kills, phase) {
  return kills.filter((phases) => phases.includes(phase)).length;
}

/** Every run opens and packs, so these kills count only if the catalog shows that the migration was still under way. */
async function killInMigration(killer, upgrade) {
  const kills = [];
  for (const [phase, aim] of Object.entries(inMigration)) {
    const isUnderWay = () =>
      phase === "packing"
        ? upgrade.unpacked >= limits.recentEntriesKept + limits.pageEntriesMax
        : upgrade.unpacked === upgrade.written;
    for (let tries = 0; tries < 2 * aim && countIn(kills, phase) < aim && isUnderWay(); tries++) {
      const phases = await killer.kill(phase);
      kills.push(phases.filter((each) => each in afterwards || (each === phase && isUnderWay())));
    }
  }
  return kills;
}

/** A phase that is short of kills, or undefined for a random moment. A backlog builds up only while no run is reading. */
function nextAim(kills, killer, random) {
  const short = Object.keys(afterwards).filter((phase) => countIn(kills, phase) < afterwards[phase]);
  const possible = short.filter((phase) => phase !== "backlog" || !killer.isRunning);
  return possible.length === 0 || random.oneIn(5) ? undefined : random.pick(...possible);
}

async function checkAll(billing, erased) {
  billing.erased = new Set(erased.map(({ account }) => account));
  await billing.checkSinks();
  const app = await billing.open();
  // No erase is given again, so it is the run that finishes any that was cut short.
  await patiently(async () => (await app.status()).streams[0].erased).toMatchObject({ unfinished: 0 });
  await patiently(() => icebergDifferences(billing, app)).toEqual([]);
  await billing.checkResults(app);
  await app.close();
  expect(await placesOf(billing, erased.at(-1))).toEqual([]);
}

/** How the three Iceberg tables, as pyiceberg reads them, differ from the plain loop. */
async function icebergDifferences(billing, app) {
  const shapeOf = { ...shapes, charges: ({ id, account, cents, at }) => `${id} ${account} ${cents} ${at}` };
  const tables = Object.entries({ ...billing.expected, charges: billing.charges.map(shapeOf.charges) });
  const reads = [];
  for (const [name] of tables) reads.push({ metadataLocation: (await app.catalog(name)).iceberg.metadataLocation });
  const answers = await readWithPyiceberg(s3Options, reads);
  return tables.flatMap(([name, rows], at) => differencesOf(rows, answers[at].rows.map(shapeOf[name])));
}

/** The objects, local files and catalog entries that have this leaver, or any before it. */
async function placesOf({ settings, root, directory }, { stem }) {
  const store = await s3(settings.store).connect({ root, directory });
  return findValue(stem, { folders: [directory], store }).finally(() => store.close());
}
