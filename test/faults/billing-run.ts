// Loads everything, waits for its word, and then runs until it is killed. Its log goes to standard output.
import { once } from "node:events";
import { open } from "continuum-pipeline";
import { billingConfig } from "./billing-config.ts";

const { root, ...settings } = JSON.parse(process.argv[2]);
const word = once(process.stdin, "data");
process.stdin.on("end", () => process.exit(1));
const print = (_, message) => console.log(message);
const app = await open(billingConfig(settings), {
  root,
  logger: { debug() {}, info: print, warn: print, error: print },
});
await word;
await app.run();
