import { stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { budgetedProject, noise } from "../../core/serving/budgeted-project.ts";
import { hour } from "./shop.ts";

const notes = stream("notes", { columns: { text: t.string(), at: t.timestamp() }, time: "at" });

test.each([
  [1500, 90_000],
  [2, 15_000_000],
])(
  "%i records of %i bytes come in pages from either tier, within the default budget of requests",
  async (length, bytes) => {
    // Only the reading of the log has more memory than the default.
    const { app } = await budgetedProject({ streams: [notes], memory: "6GiB", http: { budget: { memory: "512MiB" } } });
    await app.append(
      notes,
      Array.from({ length }, (_, n) => ({ text: noise(bytes), at: hour(n) })),
    );
    await app.run({ once: true });
    const { url } = await app.serve({ port: 0 });
    const expectPages = async () => {
      for (const path of ["/v1/streams/notes/rows", "/v1/all"]) {
        const { rows, records, error } = await (await fetch(url + path)).json();
        expect(error, path).toBeUndefined();
        expect((rows ?? records).length).toBeGreaterThan(0);
        expect((rows ?? records).length).toBeLessThanOrEqual(Math.ceil(limits.pageBytesMax / bytes));
      }
    };
    await expectPages();
    await app.archive({ trim: true });
    await expectPages();
  },
);
