export { type Harness, type HarnessOptions, harness } from "./harness.ts";
export { VirtualClock } from "./virtual-clock.ts";
