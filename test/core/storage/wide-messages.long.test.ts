import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { embeddedLog } from "continuum-pipeline";
import { expect, test } from "vitest";
import { Deployment, streamStatus } from "../deployment.ts";
import { appendWide, totalsOfWide } from "./wide-messages.ts";

const script = fileURLToPath(new URL("wide-run.ts", import.meta.url));
/** What the docs say that Node.js itself needs beside `memory`. */
const nodeMiB = 150;

test.each([
  { messages: 1000, bytes: 90_000, isValid: false, memoryMiB: 1024 },
  { messages: 1500, bytes: 50_000, isValid: true, memoryMiB: 256 },
  { messages: 6000, bytes: 50_000, isValid: true, memoryMiB: 1024 },
])("$messages messages of $bytes bytes are read within $memoryMiB MiB", async (load) => {
  const { messages, bytes, isValid, memoryMiB } = load;
  const deployment = new Deployment();
  await appendWide(await deployment.connect(embeddedLog()), messages, bytes, isValid);
  const peak = execFileSync(process.execPath, ["--import", "tsx", script, deployment.root, `${memoryMiB}MiB`]);
  expect(Number(peak)).toBeLessThan(memoryMiB + nodeMiB);
  const app = await deployment.open({ jobs: [totalsOfWide()] });
  expect(await streamStatus(app)).toMatchObject({ [isValid ? "accepted" : "rejected"]: messages, unread: 0 });
});
