import { join } from "node:path";
import { emptyFolder, installFromConda, run } from "./programs.ts";
import type { Service } from "./service.ts";
import { home, host, ports } from "./settings.ts";

const programs = join(home, "programs", "temporal");
const command = join(programs, "bin", "temporal");
const env = { TEMPORAL_VERSION_CHECK_DISABLED: "1" };

export const temporal: Service = {
  name: "temporal",
  address: `${host}:${ports.temporal}`,
  ports: [ports.temporal],
  stopSignal: "SIGKILL",

  async prepare(keepsData) {
    await installFromConda(programs, "temporalio-cli");
    const data = join(home, "data", "temporal");
    if (!keepsData) await emptyFolder(data);
    const place = ["--ip", host, "--port", String(ports.temporal), "--db-filename", join(data, "temporal.sqlite")];
    return { command, args: ["server", "start-dev", "--headless", "--log-level", "error", ...place], env };
  },

  answers() {
    const args = ["operator", "namespace", "describe", "--namespace", "default", "--address", this.address];
    return run({ command, args, env }).then(
      () => true,
      () => false,
    );
  },
};
