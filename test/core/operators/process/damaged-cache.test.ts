import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withBitFlipped } from "../../../connectors/sqlite/flip-bit.ts";
import { testProject } from "../../project.ts";
import { balances, pay, payments } from "./accounts.ts";

const pageBytes = 4096;
const accounts = Array.from({ length: 300 }, (_, index) => `account-${index}`);
const opening = 7_000_000;

/** The entries' root is the second page. With this many it is an interior page, whose header holds a child's number. */
const damages: Record<string, (bytes: Buffer) => Buffer> = {
  "a value": (bytes) => withBitFlipped(bytes, bytes.lastIndexOf("]700000") + 1),
  "a key": (bytes) => withBitFlipped(bytes, bytes.lastIndexOf("account-")),
  "a pointer to a page": (bytes) => withBitFlipped(bytes, pageBytes + 11),
  "a page's count of entries": (bytes) => withBitFlipped(bytes, bytes.length - pageBytes + 4),
  "the header's page size": (bytes) => withBitFlipped(bytes, 16, 5),
  "the header's write version": (bytes) => withBitFlipped(bytes, 18, 2),
  "a file cut short": (bytes) => bytes.subarray(0, bytes.length - pageBytes),
};

test("a damaged state cache is rebuilt from the saved calls: results are right, and no call is repeated", async () => {
  const { job, calls } = balances();
  const project = await testProject({ jobs: [job] });
  const path = join(project.directory, "cache", "state", "balances", "balance.sqlite");
  let round = 0;
  const payEveryone = async (cents: number): Promise<void> => {
    await project.app.append(
      payments,
      accounts.map((account) => pay(account, cents, round)),
    );
    await project.run();
  };
  await payEveryone(opening);

  for (const [where, damage] of Object.entries(damages)) {
    round++;
    await project.app.close();
    writeFileSync(path, damage(readFileSync(path)));
    project.app = await project.another();
    await payEveryone(1);
    const latest = (await project.app.query("balances")).slice(-accounts.length);
    expect(new Set(latest.map((row) => row.balance)), where).toEqual(new Set([opening + round]));
    expect(calls, where).toHaveLength(accounts.length * (round + 1));
  }
  expect(project.warnings).toEqual([]);
});
