import { embeddedLog } from "../../../connectors/embedded-log/embedded-log.ts";
import { systemClock } from "../../../connectors/system-clock/system-clock.ts";

// Appends 5,000 keyed records of a kilobyte, again and again. With "hang", the first append never ends.
const [directory = "", mode] = process.argv.slice(2);
const log = await embeddedLog().connect({ root: directory, directory, clock: systemClock });
const messages = Array.from({ length: 5000 }, (_, index) => ({ key: String(index), value: "x".repeat(1000) }));
async function* batches(): AsyncIterable<typeof messages> {
  yield messages;
  if (mode !== "hang") return;
  process.send?.("staged");
  await systemClock.sleep(120_000);
}
while (process.connected) await log.append("t", batches());
