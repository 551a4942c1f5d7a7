// Loads everything, waits for its word, and then runs the ledger until it is killed.
import { once } from "node:events";
import { open } from "continuum-pipeline";
import { ledgerConfig } from "./ledger-config.ts";

const [root, brokers = "", url = "", input = "", name = ""] = process.argv.slice(2);
const word = once(process, "message");
process.on("disconnect", () => process.exit(1));
const app = await open(ledgerConfig(brokers.split(","), url, input, name), { root });
await word;
await app.run();
