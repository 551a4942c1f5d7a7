import type { JSX } from "preact";
import type { TimeRange } from "../../core/base/time/instant.ts";
import type { StatusReport } from "../../core/serving/reports/reports.ts";
import type { Project, Source } from "./api.ts";
import { Joins } from "./joins.tsx";
import { Holes, Ranges, Rejects, Sinks } from "./lists.tsx";
import { onFields } from "./parts.tsx";
import type { Go, Place } from "./place.ts";
import { Rerun } from "./rerun.tsx";
import { Results } from "./results.tsx";
import { iso, parseTime, type Span, spanOf, timeText } from "./scale.ts";

interface Props {
  readonly kind: "job" | "stream";
  readonly source: Source;
  readonly role: Project["role"];
  readonly status: StatusReport;
  readonly view: Span;
  readonly place: Place;
  readonly go: Go;
}

export interface PanelProps extends Props {
  /** The selection, or else what has been zoomed to. */
  readonly range: { readonly [End in keyof TimeRange]: string | undefined };
}

type Tab = readonly [name: string, label: string, Panel: (props: PanelProps) => JSX.Element];

function tabsOf({ kind, source }: Props): Tab[] {
  if (kind === "stream")
    return [
      ["results", "Records", Results],
      ["holes", "Holes", Holes],
      ["rejects", "Rejects", Rejects],
    ];
  return [
    ["results", "Results", Results],
    ["status", "Status", Ranges],
    ...(source.joins?.length ? [["joins", "Joins", Joins] as const] : []),
    ["rerun", "Re-run", Rerun],
    ["rejects", "Rejects", Rejects],
    ["sinks", "Sinks", Sinks],
  ];
}

/** One job or stream, over the selected range. */
export function Detail(props: Props): JSX.Element {
  const { source, place, go } = props;
  const tabs = tabsOf(props);
  const [shown, , Panel] = tabs.find(([name]) => name === place.tab) ?? (tabs[0] as Tab);
  const selection = place.start && place.end ? { from: place.start, to: place.end } : undefined;
  const select = onFields(({ start = "", end = "" }, form) => {
    const from = parseTime(start);
    const to = parseTime(end);
    const field = form.elements.namedItem(Number.isNaN(from) ? "start" : "end") as HTMLInputElement;
    if (from < to) return go({ start: iso(from), end: iso(to) });
    field.setCustomValidity("Write a time such as 2013-02-08 17:00, in UTC. The end must come after the start.");
    field.reportValidity();
  });
  const field = (name: "start" | "end", label: string): JSX.Element => (
    <label>
      {label}{" "}
      <input
        key={place[name]}
        name={name}
        size={19}
        placeholder="YYYY-MM-DD hh:mm"
        defaultValue={timeText(place[name] ?? "")}
        onInput={(event) => event.currentTarget.setCustomValidity("")}
      />
    </label>
  );
  return (
    <section class="card" aria-label={source.name}>
      <div class="heading">
        <h2>{source.name}</h2>
        <form class="controls" onSubmit={select} noValidate>
          {field("start", "From")}
          {field("end", "to")}
          <button type="submit">Select</button>
          {selection && (
            <>
              <button type="button" onClick={() => go(selection)}>
                Zoom to it
              </button>
              <button type="button" onClick={() => go({ start: undefined, end: undefined })}>
                Clear
              </button>
            </>
          )}
        </form>
      </div>
      <nav class="tabs" aria-label="Panels">
        {tabs.map(([name, label]) => (
          <button type="button" key={name} aria-pressed={name === shown} onClick={() => go({ tab: name })}>
            {label}
          </button>
        ))}
      </nav>
      <Panel
        key={`${source.name} ${place.start} ${place.end}`}
        {...props}
        range={selection ?? { from: place.from, to: place.to }}
        view={selection ? spanOf(selection) : props.view}
      />
    </section>
  );
}
