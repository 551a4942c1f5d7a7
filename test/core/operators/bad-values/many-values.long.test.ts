import { test } from "vitest";
import { expectManyValuesToSpill } from "./many-values.ts";

test("countDistinct, quantile and stddev of 2 million values spill at 64 MiB", () =>
  expectManyValuesToSpill(2_000_000));
