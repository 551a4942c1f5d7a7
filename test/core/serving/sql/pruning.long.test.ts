import { test } from "vitest";
import { checkRandomQueries } from "./random-queries.ts";

test("leaving out files never changes the answer of any of thousands of queries", () => checkRandomQueries(2, 2000));
