import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, open, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ContinuumError, invalid } from "../../core/base/errors.ts";
import type { Service } from "./service.ts";
import { home, host } from "./settings.ts";

const startMsMax = 120_000;
const stopMsMax = 15_000;
const releaseMsMax = 5000;

const pidFile = (service: Service): string => join(home, `${service.name}.pid`);
const logFile = (service: Service): string => join(home, `${service.name}.log`);

/** When a live process began. It tells our server from a later process that was given the same id. */
function birthOf(pid: number): string | undefined {
  if (process.platform !== "linux") {
    return spawnSync("ps", ["-o", "lstart=", "-p", String(pid)], { encoding: "utf8" }).stdout?.trim() || undefined;
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch {
    return undefined;
  }
}

export function runningPid(service: Service): number | undefined {
  if (!existsSync(pidFile(service))) return undefined;
  const [pid, birth] = readFileSync(pidFile(service), "utf8").split("\n");
  return birth && birthOf(Number(pid)) === birth ? Number(pid) : undefined;
}

/** A server that has just ended holds its port until its last thread has gone. */
async function requireFreePort(port: number, service: Service): Promise<void> {
  for (const deadline = Date.now() + releaseMsMax; Date.now() < deadline; await sleep(100)) {
    const server = createServer().listen(port, host);
    if (await once(server, "listening").catch(() => undefined)) return void (await once(server.close(), "close"));
  }
  throw invalid(
    `Port ${port}, which ${service.name} needs, is taken by a program that this checkout didn't start.`,
    "Stop that program, or set CONTINUUM_SERVICES_PORT to the first of 16 free ports.",
  );
}

/** The server outlives this process, and begins with no data, unless it is being restarted. */
export async function launch(service: Service, signal: AbortSignal, keepsData = false): Promise<void> {
  for (const port of service.ports) await requireFreePort(port, service);
  await mkdir(home, { recursive: true });
  const { command, args, env, ...options } = await service.prepare(keepsData);
  signal.throwIfAborted();
  const log = await open(logFile(service), "w");
  const child = spawn(command, args, {
    cwd: home,
    ...options,
    env: { ...process.env, ...env },
    detached: true,
    stdio: ["ignore", log.fd, log.fd],
  });
  await once(child, "spawn").finally(() => log.close());
  child.unref();
  await writeFile(pidFile(service), `${child.pid}\n${birthOf(Number(child.pid)) ?? ""}\n`);
}

export async function untilAnswering(service: Service, signal: AbortSignal): Promise<void> {
  const deadline = Date.now() + startMsMax;
  while (runningPid(service) && Date.now() < deadline) {
    if (await service.answers()) return;
    await sleep(200, undefined, { signal });
  }
  const ending = (await readFile(logFile(service), "utf8")).trim().slice(-1500);
  throw new ContinuumError("unavailable", {
    problem: `${service.name} doesn't answer. Its log ends:\n${ending}\n`,
    remedy: `The rest is in ${logFile(service)}.`,
  });
}

export async function stop(service: Service): Promise<void> {
  for (const signal of [service.stopSignal, "SIGKILL"] as const) {
    const pid = runningPid(service);
    if (pid) process.kill(pid, signal);
    const deadline = Date.now() + stopMsMax;
    while (runningPid(service) && Date.now() < deadline) await sleep(100);
  }
  await rm(pidFile(service), { force: true });
}
