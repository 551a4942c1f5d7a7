import type { JSX } from "preact";
import type { RowPage } from "../../core/serving/reports/row-page.ts";
import { Axis, cellText, isSettled, number } from "./parts.tsx";
import { type Span, shareAt } from "./scale.ts";

interface Point {
  readonly time: number;
  readonly value: number;
  readonly isSettled: boolean;
}

interface Props {
  readonly page: RowPage;
  readonly measure: string;
  /** The columns that tell one line from another. */
  readonly keys: readonly string[];
  readonly view: Span;
}

const width = 1000;
const height = 100;
/** Each line has a strip of its own, so that none is told apart by colour. */
const linesMax = 6;
/** A line is broken where its points are this many times further apart than usual. */
const breakRatio = 12;

function linesOf({ page, measure, keys }: Props): [string, Point[]][] {
  const lines = new Map<string, Point[]>();
  for (const [at, row] of page.rows.entries()) {
    if (row[measure] === null) continue;
    const name = keys.map((key) => cellText(row[key])).join(", ");
    const points = lines.get(name) ?? [];
    points.push({
      time: Date.parse(page.times[at] ?? ""),
      value: Number(row[measure]),
      isSettled: isSettled(row),
    });
    lines.set(name, points);
  }
  if (lines.size > linesMax) return [["", [...lines.values()].flat()]];
  return [...lines].sort(([a], [b]) => (a < b ? -1 : 1));
}

export function Chart(props: Props): JSX.Element {
  const { measure, view } = props;
  const lines = linesOf(props);
  const values = lines.flatMap(([, points]) => points.map(({ value }) => value));
  const low = Math.min(0, ...values);
  const high = Math.max(0, ...values);
  const y = (value: number): number => height - 4 - ((value - low) / (high - low || 1)) * (height - 8);
  const pathOf = (points: readonly Point[], isSettled: boolean): string => {
    const gaps = points.slice(1).map(({ time }, at) => (points[at]?.time ?? 0) - time);
    // Several rows at one time are a cloud, and not a line.
    const reach = gaps.some((gap) => gap <= 0)
      ? 0
      : breakRatio * (gaps.toSorted((a, b) => a - b)[gaps.length >> 1] ?? 0);
    const at = ({ time, value }: Point): string => `${(width * shareAt(view, time)).toFixed(1)} ${y(value).toFixed(1)}`;
    const strokes = points.map((point, index) => {
      const earlier = points[index + 1];
      if (point.isSettled !== isSettled) return "";
      const isJoined = earlier && reach > 0 && point.time - earlier.time <= reach;
      const goesOn = points[index - 1]?.isSettled === isSettled && (gaps[index - 1] ?? 0) <= reach && reach > 0;
      return `${goesOn ? "" : `M${at(point)}`}${isJoined ? `L${at(earlier)}` : "h0.1"}`;
    });
    return strokes.join("");
  };
  return (
    <figure class="chart" aria-label={`${measure} over time`}>
      {lines.map(([name, points]) => (
        <div class="lane" key={name}>
          <span class="label">
            {name || measure}
            <small>
              {number(low)} to {number(high)}
            </small>
          </span>
          <svg
            viewBox={`0 0 ${width} ${height}`}
            preserveAspectRatio="none"
            class={lines.length > 1 ? "strip" : undefined}
            role="img"
            aria-label={`${measure} ${name}`}
          >
            <path class="settled" d={pathOf(points, true)} />
            <path class="unsettled" d={pathOf(points, false)} />
          </svg>
        </div>
      ))}
      <div class="lane">
        <span class="quiet">Dotted: not settled</span>
        <Axis view={view} />
      </div>
    </figure>
  );
}
