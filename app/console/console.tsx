import { type JSX, render } from "preact";
import type { StatusReport } from "../../core/serving/reports/reports.ts";
import type { TimelineReport } from "../../core/serving/reports/timeline-report.ts";
import { type Project, pathOf, token, useLive } from "./api.ts";
import { Attention } from "./attention.tsx";
import { Detail } from "./detail.tsx";
import { onFields, Problem } from "./parts.tsx";
import { type Go, type Place, usePlace } from "./place.ts";
import { iso, type Span, spanOf } from "./scale.ts";
import { Timelines } from "./timelines.tsx";

/** A range that a link has garbled is left out. */
function withSoundTimes(place: Place): Place {
  const pair = (from: string | undefined, to: string | undefined): (string | undefined)[] => {
    const span = spanOf({ from: from ?? "", to: to ?? "" });
    return span.from < span.to ? [iso(span.from), iso(span.to)] : [];
  };
  const [from, to] = pair(place.from, place.to);
  const [start, end] = pair(place.start, place.end);
  return { ...place, from, to, start, end };
}

/** Unless it has been zoomed, the view follows the records, with a little room after the newest. */
function viewOf({ from, to }: Place, { extent }: TimelineReport): Span {
  if (from && to) return spanOf({ from, to });
  const all = extent ? spanOf(extent) : { from: Date.now() - 3_600_000, to: Date.now() };
  return { from: all.from, to: all.to + Math.max(Math.round((all.to - all.from) / 25), 1000) };
}

function Zoom({
  view,
  isZoomed,
  go,
}: {
  readonly view: Span;
  readonly isZoomed: boolean;
  readonly go: Go;
}): JSX.Element {
  const length = view.to - view.from;
  const move = (label: string, from: number, to: number): JSX.Element => (
    <button type="button" onClick={() => go({ from: iso(view.from + from * length), to: iso(view.to + to * length) })}>
      {label}
    </button>
  );
  return (
    <nav class="controls" aria-label="Times in view">
      {move("← Earlier", -0.5, -0.5)}
      {move("Zoom in", 0.5, 0)}
      {move("Zoom out", -1, 0)}
      {move("Later →", 0.5, 0.5)}
      <button type="button" aria-pressed={!isZoomed} onClick={() => go({ from: undefined, to: undefined })}>
        Follow all
      </button>
    </nav>
  );
}

function SignIn(): JSX.Element {
  const signIn = onFields((fields) => {
    token.set(fields.token?.trim() ?? "");
    location.reload();
  });
  return (
    <form class="card controls" onSubmit={signIn}>
      <label>
        {token.get() ? "That token is not known here. Token" : "This server needs a token"}{" "}
        <input name="token" type="password" required />
      </label>
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
}

function Console(): JSX.Element {
  const [given, go] = usePlace();
  const asked = withSoundTimes(given);
  const project = useLive<Project>(pathOf(["project"]), 5000).value;
  const { value: status, error } = useLive<StatusReport>(pathOf(["status"]));
  const { value: timeline } = useLive<TimelineReport>(pathOf(["timeline"], { from: asked.from, to: asked.to }));
  const stream =
    project?.streams.find(({ name }) => name === asked.stream) ?? (project?.jobs[0] ? undefined : project?.streams[0]);
  const job = stream ? undefined : (project?.jobs.find(({ name }) => name === asked.job) ?? project?.jobs[0]);
  const place = { ...asked, job: job?.name, stream: stream?.name };
  const source = stream ?? job;
  const view = timeline && viewOf(place, timeline);
  return (
    <>
      <header>
        <h1>Continuum</h1>
        <span class={error ? "fault" : "fine"} role="status">
          {error ? "✕ Not connected" : status ? "● Live" : "Connecting…"}
        </span>
        {view && <Zoom view={view} isZoomed={place.from !== undefined} go={go} />}
      </header>
      <main class={error ? "behind" : undefined}>
        {error?.status === 401 ? (
          <SignIn />
        ) : (
          <Problem error={error && new Error(`${error.message} What is shown may be out of date.`)} />
        )}
        {project && status && timeline && view && source && (
          <>
            <Timelines status={status} timeline={timeline} view={view} place={place} go={go} />
            <Attention status={status} go={go} />
            <Detail
              kind={stream ? "stream" : "job"}
              source={source}
              role={project.role}
              status={status}
              view={view}
              place={place}
              go={go}
            />
          </>
        )}
      </main>
    </>
  );
}

render(<Console />, document.getElementById("console") as HTMLElement);
