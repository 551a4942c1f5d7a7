import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import type { Host } from "../../core/ports/host.ts";
import { LinuxThreads } from "./background-threads.ts";

function orNothing(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

/** Containers can share a host name and still not see each other's processes. */
const namespace = orNothing(() => readlinkSync("/proc/self/ns/pid")).replace(/\D/g, "");

/** `randomUUID` draws its bytes in bulk, which `randomBytes` doesn't. These 20 of its digits are all random. */
function newId(): string {
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-12);
}

export const nodeHost: Host = {
  machine: namespace ? `${hostname()}/${namespace}` : hostname(),
  pid: process.pid,
  // The same for every copy of this module in one process.
  started: String(Math.round(performance.timeOrigin)),
  isAlive(pid) {
    try {
      process.kill(pid, 0);
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === "EPERM";
    }
    // One that was killed stays a zombie until its parent notices.
    return !/\) Z /.test(orNothing(() => readFileSync(`/proc/${pid}/stat`, "utf8")));
  },
  newId,
  backgroundThreads: existsSync("/proc/thread-self") ? new LinuxThreads() : undefined,
};
