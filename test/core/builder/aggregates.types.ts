import { approxDistinct, approxQuantile, collect, stream, t } from "continuum-pipeline";
import { rowsAre } from "./same-rows.ts";

const visits = stream("visits", {
  columns: { user: t.string().nullable(), ms: t.int(), tags: t.list(t.bigint().nullable()), at: t.timestamp() },
  time: "at",
});

rowsAre<{ names: string[]; tags: (bigint | null)[][]; users: number; slow: number | null }>()(
  visits.groupBy().aggregate((visit) => ({
    names: collect(visit.user),
    tags: collect(visit.tags),
    users: approxDistinct(visit.user),
    slow: approxQuantile(visit.ms, 0.99),
  })),
);

// @ts-expect-error A quantile is of numbers.
visits.groupBy().aggregate((visit) => ({ middle: approxQuantile(visit.user, 0.5) }));
