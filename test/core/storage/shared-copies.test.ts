import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SharedCopies } from "../../../core/storage/cache/shared-copies.ts";

test("small copies that each come from another process keep the cache near its size", () => {
  const directory = mkdtempSync(join(tmpdir(), "continuum-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const [room, added] = [512, 640];
  const path = join(directory, "byte");
  writeFileSync(path, "x");
  for (let at = 0; at < added; at++)
    new SharedCopies(directory, room).add(path, createHash("sha256").update(String(at)).digest("hex"), undefined);
  const kept = readdirSync(join(directory, "objects")).length;
  expect(kept).toBeGreaterThanOrEqual(room);
  expect(kept).toBeLessThan(room * 1.03);
});
