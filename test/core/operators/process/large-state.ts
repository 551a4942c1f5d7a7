import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { job, open, t } from "continuum-pipeline";
import { expect, onTestFinished } from "vitest";
import { pay, payments } from "./accounts.ts";

const bytesEach = 2048;

/** Builds a state of some multiple of the memory setting, loses the cache, and reads the state again. */
export async function checkLargeState(memory: number, multiple: number, threads?: number): Promise<void> {
  const keys = Math.ceil((multiple * memory) / bytesEach);
  const notes = payments.process("notes", {
    key: "account",
    columns: { found: t.string() },
    onEvent({ account }, state, emit) {
      const note = state.get<string>("note");
      if (note === undefined) state.set("note", account.padEnd(bytesEach, "."));
      else emit({ found: `${note.replaceAll(".", "")}:${note.length}` });
    },
  });
  const root = mkdtempSync(join(tmpdir(), "continuum-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const rows of [
    Array.from({ length: keys }, (_, n) => pay(`k${n}`, 0, n)),
    [pay("k7", 0, keys), pay("k49999", 0, keys + 1)],
  ]) {
    rmSync(join(root, ".continuum", "cache"), { recursive: true, force: true });
    const app = await open({ jobs: [job("notes", notes)], memory, threads }, { root });
    onTestFinished(() => app.close());
    await app.append(payments, rows);
    await app.run({ once: true });
    expect((await app.query("notes")).map(({ found }) => found)).toEqual(
      rows.length === keys ? [] : ["k7:2048", "k49999:2048"],
    );
    expect((await app.state("notes", { key: "k9" })).entries.note).toHaveLength(bytesEach);
    await app.close();
  }
}
