import { readFileSync } from "node:fs";

/** The most memory that this process has had resident. */
export function peakGiB() {
  // On Linux, maxRSS starts from the size of the parent.
  const peakKiB =
    process.platform === "linux"
      ? /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]
      : process.resourceUsage().maxRSS;
  return peakKiB / 2 ** 20;
}
