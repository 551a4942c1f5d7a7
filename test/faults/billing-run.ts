// Loads everything and waits for its word. Then it erases the account that the word names, or else runs, once or until
// it is killed. Its log goes to standard output.
import { once } from "node:events";
import { open } from "continuum-pipeline";
import { limits } from "../../core/base/limits.ts";
import { billingConfig } from "./billing-config.ts";

const { root, limits: changedLimits, ...settings } = JSON.parse(process.argv[2]);
Object.assign(limits, changedLimits);
process.stdin.on("end", () => process.exit(1));
const { erase, isOnce } = JSON.parse(await once(process.stdin, "data"));
const print = (_, message) => console.log(message);
const app = await open(billingConfig(settings), {
  root,
  logger: { debug() {}, info: print, warn: print, error: print },
});
if (erase === undefined) await app.run({ once: isOnce });
else await app.erase("charges", { where: { account: erase }, yes: true });
await app.close();
process.exit(0);
