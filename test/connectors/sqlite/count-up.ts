import { once } from "node:events";
import { sqlite } from "../../../connectors/sqlite/sqlite.ts";
import { systemClock } from "../../../connectors/system-clock/system-clock.ts";

const [directory = ""] = process.argv.slice(2);
process.send?.("ready");
await once(process, "message");
const database = await sqlite().connect({ root: directory, directory, clock: systemClock });
for (let round = 0; round < 50; round++) {
  await database.commit(0, ({ entries }) => [
    { collection: "c", id: "n", body: `${Number(entries[0]?.body ?? 0) + 1}` },
  ]);
}
await database.close();
