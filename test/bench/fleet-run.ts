import { open } from "../../app/index.ts";
import { fleetConfig } from "./fleet-config.ts";

// A worker, for as long as its parent stays connected.
const { root, ...place } = JSON.parse(process.argv[2]);
const continuum = await open(fleetConfig(place), { root });
process.once("disconnect", () => continuum.close());
await continuum.work();
