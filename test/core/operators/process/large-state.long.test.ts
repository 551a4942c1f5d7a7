import { test } from "vitest";
import { checkLargeState } from "./large-state.ts";

test("state can be ten times the memory setting, and be rebuilt within it", () => checkLargeState(96 * 2 ** 20, 10));
