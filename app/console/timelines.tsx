import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { TimeRange } from "../../core/base/time/instant.ts";
import type { Status } from "../../core/ports/sink.ts";
import type { StatusReport } from "../../core/serving/reports/reports.ts";
import type { TimelineReport } from "../../core/serving/reports/timeline-report.ts";
import { Axis, Legend, number, plural, signs } from "./parts.tsx";
import type { Go, Place } from "./place.ts";
import { iso, placeIn, rangeText, type Span, spanOf, stepOf } from "./scale.ts";

interface Props {
  readonly status: StatusReport;
  readonly timeline: TimelineReport;
  readonly view: Span;
  readonly place: Place;
  readonly go: Go;
}

const dragPixelsMin = 4;

export function Timelines({ status, timeline, view, place, go }: Props): JSX.Element {
  const selected = place.start && place.end ? spanOf({ from: place.start, to: place.end }) : undefined;
  const choose = (kind: "job" | "stream", name: string, more: Place = {}): void =>
    go({
      ...(place[kind] !== name && {
        job: undefined,
        stream: undefined,
        column: undefined,
        join: undefined,
        key: undefined,
      }),
      [kind]: name,
      ...more,
    });
  const lane = (
    kind: "job" | "stream",
    name: string,
    note: string,
    marks: (select: (span: Span) => void) => ComponentChildren,
  ): JSX.Element => {
    const select = ({ from, to }: Span): void =>
      choose(kind, name, { start: iso(Math.max(from, view.from)), end: iso(Math.min(to, view.to)) });
    const isChosen = place[kind] === name;
    return (
      <div class="lane" key={name} data-lane={name}>
        <button type="button" class="name" aria-pressed={isChosen} onClick={() => choose(kind, name)}>
          {name} <small>{note}</small>
        </button>
        <Track view={view} selected={isChosen ? selected : undefined} onSelect={select}>
          {marks(select)}
        </Track>
      </div>
    );
  };
  const mark = (
    range: TimeRange,
    style: string,
    label: string,
    more: string,
    select: (span: Span) => void,
    key: string,
  ): JSX.Element | undefined => {
    const at = placeIn(view, spanOf(range));
    const said = `${label}, ${rangeText(range)}. ${more}`;
    return (
      at && (
        <button
          type="button"
          key={key}
          class={`mark ${style}`}
          style={at}
          title={said}
          aria-label={said}
          onClick={() => select(spanOf(range))}
        >
          <span>{label}</span>
        </button>
      )
    );
  };
  return (
    <section aria-label="Timelines" class="card">
      <div class="heading">
        <h2>Streams</h2>
        <Legend
          entries={[
            ["archive", "archive"],
            ["both", "both tiers"],
            ["log", "log"],
            ["partial", "unread"],
            ["gap", "lost or skipped"],
          ]}
        />
      </div>
      {timeline.streams.map(({ name, ranges, holes }) => {
        const { accepted = 0, unread = 0 } = status.streams.find((stream) => stream.name === name) ?? {};
        return lane(
          "stream",
          name,
          `${plural(accepted, "record")}${unread > 0 ? `, ${number(unread)} unread` : ""}`,
          (select) => [
            ...ranges.map((range, at) =>
              mark(range, range.tier, range.tier, plural(range.rows, "record"), select, `range ${at}`),
            ),
            ...holes
              .filter((hole) => !hole.accepted)
              .map((hole, at) => {
                const offsets = `Partition ${hole.partition}, offsets ${hole.fromOffset} to ${hole.toOffset ?? "unknown"}.`;
                return mark(
                  hole,
                  `hole ${hole.kind === "unread" ? "partial" : "gap"}`,
                  hole.kind,
                  offsets,
                  select,
                  `hole ${at}`,
                );
              }),
          ],
        );
      })}
      <div class="heading">
        <h2>Jobs</h2>
        <Legend
          entries={[
            ...Object.entries(signs).map(([name, sign]) => [name, `${sign} ${name}`] as const),
            ["computed", "has results"],
          ]}
        />
      </div>
      {status.jobs.map(({ name, ranges, owner }) =>
        lane("job", name, owner ? "running" : "not running", (select) => [
          ...ranges.map((range, at) =>
            mark(
              range,
              range.status,
              `${signs[range.status as Status]} ${range.status}`,
              range.reason ?? "",
              select,
              `range ${at}`,
            ),
          ),
          ...(timeline.jobs.find((job) => job.name === name)?.computed ?? []).map((range) => {
            const at = placeIn(view, spanOf(range));
            return at && <span key={range.from} class="computed band" style={at} />;
          }),
        ]),
      )}
      <div class="lane">
        <span class="quiet">Event time, UTC</span>
        <Axis view={view} />
      </div>
    </section>
  );
}

interface TrackProps {
  readonly view: Span;
  readonly selected: Span | undefined;
  readonly onSelect: (span: Span) => void;
  readonly children: ComponentChildren;
}

/** Dragging selects a range. A keyboard does the same with the marks, or with the fields below. */
function Track({ view, selected, onSelect, children }: TrackProps): JSX.Element {
  const [drag, setDrag] = useState<{ readonly x: number; readonly span?: Span; readonly began: number }>();
  const timeAt = (event: PointerEvent): number => {
    const { left, width } = (event.currentTarget as HTMLElement).getBoundingClientRect();
    const step = stepOf(view, 400);
    return Math.round((view.from + ((event.clientX - left) / width) * (view.to - view.from)) / step) * step;
  };
  const move = (event: PointerEvent): void => {
    if (!drag || event.buttons === 0 || Math.abs(event.clientX - drag.x) < dragPixelsMin) return;
    // Once captured, the release is no click on a mark.
    (event.currentTarget as HTMLElement).setPointerCapture(event.pointerId);
    const ends = [drag.began, timeAt(event)];
    setDrag({ ...drag, span: { from: Math.min(...ends), to: Math.max(...ends) } });
  };
  const release = (): void => {
    if (drag?.span && drag.span.from < drag.span.to) onSelect(drag.span);
    setDrag(undefined);
  };
  const shown = drag?.span ?? selected;
  const at = shown && placeIn(view, shown);
  return (
    <div
      class="track"
      onPointerDown={(event) => setDrag({ x: event.clientX, began: timeAt(event) })}
      onPointerMove={move}
      onPointerUp={release}
    >
      {children}
      {at && <span class="selection" style={at} />}
    </div>
  );
}
