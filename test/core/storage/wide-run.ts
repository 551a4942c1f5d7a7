import { open } from "continuum-pipeline";
import { totalsOfWide } from "./wide-messages.ts";

// Catches up in a process of its own, and prints its peak memory in MiB.
const [root, memory] = process.argv.slice(2);
const app = await open({ memory, jobs: [totalsOfWide()] }, { root });
await app.run({ once: true });
await app.close();
console.log(process.resourceUsage().maxRSS / 1024);
