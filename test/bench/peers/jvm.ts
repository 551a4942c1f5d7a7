import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { installPeer } from "../../../infra/peers/install-peer.ts";
import { openedModules } from "../../../infra/peers/opened-modules.ts";
import { home } from "../../../infra/services/settings.ts";
import { scratch } from "../bench-project.ts";

/** Settings as the drivers take them. */
export const pairs = (values) => Object.entries(values).map(([name, value]) => `${name}=${value}`);

/** A peer's driver, ready for requests. What it writes for itself goes to a scratch folder. */
export async function startJvm(name, { options, args = [], env = {} }) {
  const program = await installPeer(name);
  const [folder, logFile] = [scratch(), join(home, `${name}.log`)];
  const local = [`-Djava.io.tmpdir=${folder}`, "-Djava.net.preferIPv4Stack=true", "-Duser.timezone=UTC"];
  const log = openSync(logFile, "w");
  const child = spawn("java", [...openedModules, ...local, ...options, ...program, ...args], {
    cwd: folder,
    env: { ...process.env, ...env },
    stdio: ["pipe", "pipe", log],
  });
  closeSync(log);
  // A driver that has died is reported by the answer that it fails to give.
  child.stdin.on("error", () => {});
  const exited = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const answer = async () => {
    const { value, done } = await lines.next();
    if (!done) return value;
    const causes = readFileSync(logFile, "utf8").match(/^\S.*/gm) ?? [];
    throw new Error(`${name} failed:\n${causes.slice(-6).join("\n")}\nThe rest is in ${logFile}.`);
  };
  while ((await answer()) !== "ready");
  const ask = (...fields) => {
    child.stdin.write(`${fields.map((field) => field.replaceAll(/\s+/g, " ")).join("\t")}\n`);
    return answer();
  };
  return {
    ask,
    cpuSeconds: async () => Number(await ask("cpu-seconds")),
    async stop() {
      child.stdin.end();
      await exited;
    },
  };
}
