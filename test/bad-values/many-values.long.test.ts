import { test } from "vitest";
import { expectManyValuesToSpill } from "./many-values.ts";

test("countDistinct, quantile and stddev of 3 million values spill at 64 MiB", () =>
  expectManyValuesToSpill(3_000_000));
