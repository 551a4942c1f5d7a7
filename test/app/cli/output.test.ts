import { expect, test } from "vitest";
import { readableLogger } from "../../../app/cli/output/logger.ts";
import { ProgressBar } from "../../../app/cli/output/progress-bar.ts";
import { encodeRows } from "../../../app/cli/output/rows.ts";
import { table } from "../../../app/cli/output/table.ts";
import { describeStatus } from "../../../app/cli/wording/status.ts";

test("a table lines up wide characters and numbers, and escapes control characters", () => {
  const rows = [
    ["東京", 5],
    ["a\n\u001b[2J", -120],
  ];
  expect(table(["city", "n"], rows).split("\n")).toEqual([
    "city             n",
    "------------  ----",
    "東京             5",
    "a\\n\\u001b[2J  -120",
  ]);
});

test.each(["👨‍👩‍👧", "🇩🇪", "a\u200bb", "e\u0301e"])("%s takes two columns of a table", (text) => {
  expect(table(["a"], [[text]]).split("\n")[1]).toBe("--");
});

test.each([
  ["+SUM(A1)", "'+SUM(A1)"],
  ["-1+2", "'-1+2"],
  ["@a", "'@a"],
  ["\t=1", `"'\t=1"`],
  ["\r=1", `"'\r=1"`],
  ["a;=1", '"a;=1"'],
  ['say "a,b"', '"say ""a,b"""'],
  ["-0.50", "-0.50"],
  [-1e-7, "-1e-7"],
  [-5n, "-5"],
  ["", '""'],
  [null, ""],
])("in CSV, %o is %o", async (value, field) => {
  let text = "";
  for await (const chunk of encodeRows([[{ value }]], { format: "csv", columns: [], formulaGuard: true }))
    text += chunk;
  expect(text).toBe(`value\n${field}\n`);
});

test("the bar appears only for long work on a terminal, and is erased at the end", () => {
  const drawn = (isTTY: boolean): string[] => {
    const writes: string[] = [];
    let now = 0;
    const bar = new ProgressBar({ isTTY, write: (text) => writes.push(text) }, () => now);
    for (const done of [0, 1000, 4000]) {
      bar.show({ task: "Reading", done, total: 4000 });
      now += 1000;
    }
    return writes;
  };
  expect(drawn(true)).toEqual([
    "\r\u001b[KReading [######------------------] 25% 1,000 of 4,000, 3s left",
    "\r\u001b[K",
  ]);
  expect(drawn(false)).toEqual([]);
});

test("a log entry on a terminal is one readable line", () => {
  const lines: string[] = [];
  const logger = readableLogger("warn", (line) => lines.push(line));
  logger.info({}, "Hidden.");
  logger.warn({ stream: "orders", error: new Error("no\nroute") }, "Retrying.");
  expect(lines.map((line) => line.slice(9))).toEqual(["WARN  Retrying.  stream=orders error=no\\nroute"]);
});

test("status names the backlog, its rate, the time left, lost offsets and failing sinks", () => {
  const range = { from: "2024-03-01T00:00:00.000Z", to: "2024-03-02T00:00:00.000Z" };
  const sink = { name: "table", pending: 12, failingSince: range.to, failure: "connection refused" };
  const hole = { ...range, kind: "lost", source: 1, partition: 2, fromOffset: "3", toOffset: "5" } as const;
  const counts = { accepted: 1, rejected: 0, tombstones: 0, unread: 90_000, rate: 1000, secondsLeft: 90 };
  const ranges = [{ ...range, status: "gap" } as const];
  const text = describeStatus({
    jobs: [
      {
        name: "sales",
        version: "a",
        currentVersion: "a",
        owner: null,
        ranges,
        reruns: [],
        failures: [],
        sinks: [sink],
      },
    ],
    streams: [
      { name: "orders", frontier: null, newest: null, failures: [], ...counts, holes: [{ ...hole, accepted: false }] },
    ],
  });
  expect(text).toContain("lost or skipped");
  expect(text).toMatch(/12 changes behind.*connection refused/);
  expect(text).toContain("90,000 offsets, being read at 1,000 a second, with about 1m30s left");
  expect(text).toContain("lost: offsets from 3 up to 5 of partition 2");
});
