import { test } from "vitest";
import { refuseInBulk } from "./refused-in-bulk.ts";

test("450,000 refused rows leave the catalog small, and are all delivered by a retry", () => refuseInBulk(10, 60_000));
