import { test } from "vitest";
import { checkLargeState } from "./large-state.ts";

test("state can be three times the memory setting, and be rebuilt within it", { timeout: 240_000 }, () =>
  checkLargeState(64 * 2 ** 20, 3, 2),
);
