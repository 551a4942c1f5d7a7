import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { scaledTimeoutMs } from "./test/laws/seeds.ts";
import { scratchInMemory as env, fasterAllocator, fewerCollections, SlowestFirst } from "./test/speed.ts";

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const needsServices = "test/**/*.services.test.ts";
/** It runs by itself, after the others that use Temporal. */
const stopsTemporal = "test/core/cluster/flights.services.test.ts";
const slow = [
  // These are mostly runs of the built command, each in a new process.
  "test/app/cli/*.test.ts",
  "test/**/commands.test.ts",
  "test/**/airports.test.ts",
  "test/docs/*.test.ts",
  "test/jobs/flights.test.ts",
  // These need inputs that are large enough to meet a limit on memory or size.
  "test/**/{large-state,wide-messages,limits,view-budget,reply-sizes}.test.ts",
  "test/**/bad-values/aggregates.test.ts",
];
/** These play each random history three times, through the whole engine. They run with the slow ones. */
const randomPlans = "test/laws/{any-history,on-time}.test.ts";
/** For the suites that measure no memory. */
const tuned = { execArgv: fewerCollections, env: { ...env, ...fasterAllocator } };
const simulator = "test/simulator/*.test.ts";
const long = "test/**/*.long.test.ts";

export default defineConfig({
  resolve: {
    alias: [
      { find: /^continuum-pipeline$/, replacement: source("app/index.ts") },
      { find: /^continuum-pipeline\/testing$/, replacement: source("app/testing/index.ts") },
    ],
  },
  test: {
    testTimeout: scaledTimeoutMs(120_000),
    hookTimeout: 120_000,
    // Many tests wait for a timer or a service, so two cores have room for a third worker.
    maxWorkers: 3,
    sequence: { sequencer: SlowestFirst },
    // No test replaces a module or a global, so the files of one worker can share the loaded engine.
    isolate: false,
    env: { AWS_EC2_METADATA_DISABLED: "true", KAFKAJS_NO_PARTITIONER_WARNING: "1" },
    projects: [
      {
        extends: true,
        test: {
          name: "embedded",
          include: ["test/**/*.test.ts"],
          exclude: [...slow, randomPlans, simulator, needsServices, long],
          ...tuned,
        },
      },
      { extends: true, test: { name: "random-plans", include: [randomPlans], ...tuned } },
      { extends: true, test: { name: "slow", include: slow, exclude: [needsServices, long], env } },
      { extends: true, test: { name: "simulator", include: [simulator], exclude: [long] } },
      { extends: true, test: { name: "services", include: [needsServices], exclude: [stopsTemporal], env } },
      { extends: true, test: { name: "cluster", include: [stopsTemporal], sequence: { groupOrder: 1 }, env } },
      { extends: true, test: { name: "long", include: [long], testTimeout: 3_600_000 } },
    ],
  },
});
