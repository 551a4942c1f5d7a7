// Takes the README's picture, in the middle of the replay's recovery. Usage: npm run console:screenshot -- [FILE]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { launchChromium } from "./browser.ts";

const [path = "docs/console.png"] = process.argv.slice(2);
const browser = await launchChromium();
const replay = spawn(process.execPath, [...process.execArgv, "jobs/flights/replay.ts", "--port", "0", "--speed", "2"], {
  stdio: ["ignore", "pipe", "inherit"],
});
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
  for await (const line of createInterface(replay.stdout)) {
    const [url] = /http:\S+\//.exec(line) ?? [];
    if (url) await page.goto(`${url}?job=grounded&tab=joins`);
    if (line.startsWith("It is back")) break;
  }
  await page
    .getByText(/offsets behind: /)
    .first()
    .waitFor();
  await setTimeout(3000);
  await page.screenshot({ path });
} finally {
  await browser.close();
  replay.kill();
  await once(replay, "exit");
}
