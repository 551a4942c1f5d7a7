import { collect, count, previous, stream, sum, t } from "continuum-pipeline";
import { rowsAre } from "./same-rows.ts";

const payments = stream("payments", {
  columns: { at: t.timestamp(), card: t.string(), cents: t.bigint().nullable() },
  time: "at",
});

rowsAre<{ at: Date; card: string; cents: bigint | null; n: number; all: bigint[]; before: Date | null }>()(
  payments.over({ by: "card", within: "10m" }, (row) => ({
    n: count(),
    all: collect(row.cents),
    before: previous(row.at),
  })),
);
rowsAre<{ at: Date; cents: bigint | null; card: bigint | null }>()(
  payments.over({ by: ["card", "at"], within: "forever" }, (row) => ({ card: sum(row.cents) })),
);

// @ts-expect-error There is no such column.
payments.over({ by: "cards" }, () => ({ n: count() }));
// @ts-expect-error An expression is no aggregate.
payments.over({}, (row) => ({ n: row.cents }));
// @ts-expect-error A group has no row before.
payments.groupBy("card").aggregate((row) => ({ before: previous(row.at) }));
