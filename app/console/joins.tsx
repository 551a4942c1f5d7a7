import type { JSX } from "preact";
import type {
  JoinRecord,
  JoinsReport,
  KeyRecord,
  PendingReason,
  SideSummary,
} from "../../core/serving/reports/reports.ts";
import { pathOf, useLive } from "./api.ts";
import type { PanelProps } from "./detail.tsx";
import { Answer, Axis, Choice, cellText, Legend, number, onFields, Table } from "./parts.tsx";
import { placeIn, rangeText, type Span, spanOf } from "./scale.ts";

const states = [
  ["matched", "complete"],
  ["pending", "partial"],
  ["expired", "gap"],
] as const;

const reasons: Readonly<Record<PendingReason, string>> = {
  waiting: "the deadline is still ahead",
  stalled: "the other stream has fallen behind",
  unread: "the partner may be in a backlog",
  gap: "the partner may have been lost",
};

/** A key of several columns is typed as a JSON array. */
function keyOf(text: string): string[] {
  try {
    const values: unknown = JSON.parse(text);
    if (Array.isArray(values)) return values.map(String);
  } catch {}
  return [text];
}

export function Joins({ source, range, view, place, go }: PanelProps): JSX.Element {
  const joins = source.joins ?? [];
  const join = joins.find((name) => name === place.join) ?? joins[0] ?? "";
  const side = place.side === "right" ? "right" : "left";
  const route = ["jobs", source.name, "joins"];
  const summary = useLive<JoinsReport>(pathOf(route, { ...range, join, summary: "true", buckets: 96 }), 3000);
  const asked = place.key ? { key: keyOf(place.key) } : { ...range, side, after: place.after };
  const listed = useLive<JoinsReport>(pathOf(route, { join, limit: 50, ...asked }), 3000);
  return (
    <>
      <div class="controls">
        <Choice label="Join" value={join} choices={joins} onChoose={(name) => go({ join: name })} />
        <Choice label="Side" value={side} choices={["left", "right"]} onChoose={(name) => go({ side: name })} />
        <form onSubmit={onFields(({ key }) => go({ key }))} key={place.key}>
          <label>
            Key <input name="key" type="search" defaultValue={place.key ?? ""} />
          </label>{" "}
          <button type="submit">Find</button>
        </form>
      </div>
      <Answer live={summary}>
        {({ joins: found }) => found?.[0] && <Summary counts={found[0][side]} view={view} />}
      </Answer>
      <Answer live={listed}>
        {({ records = [], next }) => (
          <>
            <div class="controls">
              <span class="quiet">
                {place.key
                  ? `${records.length > 0 ? "Every" : "No"} record with this key, on either side.`
                  : records.length > 0
                    ? "Unmatched records, oldest first."
                    : "No unmatched records."}
              </span>
              {(place.after || place.key) && (
                <button type="button" onClick={() => go({ key: undefined })}>
                  Back to the list
                </button>
              )}
              {next && (
                <button type="button" onClick={() => go({ after: next })}>
                  Next page
                </button>
              )}
            </div>
            <Table<JoinRecord & Partial<KeyRecord>>
              label="Records"
              rows={records}
              columns={[
                [
                  "key",
                  ({ key }) => (
                    <button
                      type="button"
                      class="link"
                      onClick={() => go({ key: typeof key === "string" ? key : JSON.stringify(key) })}
                    >
                      {cellText(key)}
                    </button>
                  ),
                ],
                ["side", (record) => record.side],
                ["time", ({ time }) => cellText(time)],
                [
                  "state",
                  ({ state, reason, miss }) =>
                    [state, reason && reason !== "condition" && reasons[reason], miss].filter(Boolean).join(": "),
                ],
                ["deadline", ({ deadline }) => cellText(deadline)],
                ["tier", ({ tier }) => cellText(tier)],
                ...(place.key
                  ? ([
                      [
                        "nearest miss",
                        ({ nearMiss }: Partial<KeyRecord>) => (nearMiss ? `by ${number(nearMiss.byMs / 1000)} s` : "–"),
                      ],
                      ["record", ({ record }: Partial<KeyRecord>) => cellText(record)],
                    ] as const)
                  : []),
              ]}
            />
          </>
        )}
      </Answer>
    </>
  );
}

function Summary({ counts, view }: { readonly counts: SideSummary; readonly view: Span }): JSX.Element {
  const { timeline = [], failedCondition = 0 } = counts;
  const most = Math.max(1, ...timeline.map(({ matched, pending, expired }) => matched + pending + expired));
  const pendingReasons = Object.entries(counts.reasons).filter(([, count]) => count > 0) as [PendingReason, number][];
  return (
    <figure class="chart" aria-label="Matches over time">
      <Legend entries={states.map(([state, style]) => [style, `${number(counts[state])} ${state}`])} />
      <div class="lane">
        <span class="label">
          records<small>0 to {number(most)}</small>
        </span>
        <div class="bars">
          {timeline.map((bucket) => {
            const at = placeIn(view, spanOf(bucket));
            const said = `${rangeText(bucket)}: ${states.map(([state]) => `${number(bucket[state])} ${state}`).join(", ")}`;
            return (
              at && (
                <div key={bucket.from} style={at} title={said}>
                  {states.map(
                    ([state, style]) =>
                      bucket[state] > 0 && (
                        <span key={state} class={style} style={{ height: `${(100 * bucket[state]) / most}%` }} />
                      ),
                  )}
                </div>
              )
            );
          })}
        </div>
      </div>
      <div class="lane">
        <span />
        <Axis view={view} />
      </div>
      <ul class="reasons">
        {pendingReasons.map(([reason, count]) => (
          <li key={reason}>
            {number(count)} pending as <b>{reason}</b>: {reasons[reason]}.
          </li>
        ))}
        {failedCondition > 0 && <li>{number(failedCondition)} unmatched because each partner failed the condition.</li>}
      </ul>
    </figure>
  );
}
