import { limits } from "../../base/limits.ts";
import { toJson } from "../../base/schema/values.ts";
import type { StatusMap } from "../../engine/status.ts";
import { statusAt, statuses } from "../../engine/status.ts";
import type { Status } from "../../ports/sink.ts";
import type { ViewChanges, ViewSnapshot } from "../reports/reports.ts";
import type { ShownRow, ViewRow, ViewRows } from "./view-rows.ts";

type Summary = Omit<ViewSnapshot, "rows">;

/** Keeps a product such as `49 * (1 / 49)` from being rounded down to the whole number below. */
const roundingSlack = 1e-9;

/** A view at one moment. Its JSON is made once for all who want it, and each row's only when that row changes. */
export class Published {
  readonly text: string;
  readonly #rows: readonly ShownRow[];
  readonly #summary: Summary;

  private constructor(rows: readonly ShownRow[], summary: Summary) {
    this.#rows = rows;
    this.#summary = summary;
    this.text = `{"rows":[${rows.map(({ text }) => text).join()}],${JSON.stringify(summary).slice(1)}`;
  }

  /** Gives each row its status. It drops the oldest rows, from `held` too, until the whole is within the limit on size. */
  static of(held: ViewRows, map: StatusMap): Published {
    const status = map.stale.length > 0 ? "stale" : (statuses.find((name) => map[name].length > 0) ?? "complete");
    const { isTruncated: truncated, rejected } = held;
    const summary: Summary = rejected > 0 ? { status, truncated, rejected } : { status, truncated };
    const rows = held.rows.map((row) => show(row, statusAt(map, row.time)));
    const published = new Published(rows, summary);
    const shareThatFits = limits.viewBytesMax / published.text.length;
    if (shareThatFits >= 1) return published;
    held.truncate(Math.min(Math.floor(rows.length * shareThatFits + roundingSlack), rows.length - 1));
    return Published.of(held, map);
  }

  get rowCount(): number {
    return this.#rows.length;
  }

  /** The same rows, for a client that may have seen newer ones. */
  asStale(): Published {
    const rows = this.#rows.map((shown): ShownRow => {
      if (shown.status === "gap") return shown;
      const row = { ...shown.row, _status: "stale" as const };
      return { status: "stale", row, text: toJson(row) };
    });
    return new Published(rows, { ...this.#summary, status: "stale" });
  }

  /** Its rows are shared with other readers, so they must be copied before a user gets them. */
  snapshot(): ViewSnapshot {
    return { rows: this.#rows.map(({ row }) => row), ...this.#summary };
  }

  /** What turns an earlier moment's rows into these. With no earlier moment, that is all of them. */
  changesSince(earlier: Published | undefined): ViewChanges {
    const before = new Map((earlier ? earlier.#rows : []).map((shown) => [shown.row._id, shown.text]));
    const upserts = this.#rows.filter(({ row, text }) => before.get(row._id) !== text).map(({ row }) => row);
    for (const { row } of this.#rows) before.delete(row._id);
    return { reset: !earlier, upserts, deletes: [...before.keys()], ...this.#summary };
  }
}

function show(viewRow: ViewRow, status: Status): ShownRow {
  if (viewRow.shown?.status === status) return viewRow.shown;
  // A spread would give each such object a hidden class of its own, which only a full garbage collection frees.
  const row = Object.assign({}, viewRow.row, { _id: viewRow.id, _status: status });
  viewRow.shown = { status, row, text: toJson(row) };
  return viewRow.shown;
}

/** Turns a view's snapshots into what changed from each to the next. */
export async function* changesOf(updates: AsyncIterable<Published>): AsyncGenerator<ViewChanges> {
  let earlier: Published | undefined;
  for await (const published of updates) {
    yield published.changesSince(earlier);
    earlier = published;
  }
}
