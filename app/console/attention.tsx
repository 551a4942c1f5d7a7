import type { JSX } from "preact";
import type { StatusReport } from "../../core/reports/reports.ts";
import { number, plural } from "./parts.tsx";
import type { Go, Place } from "./place.ts";
import { rangeText, timeText } from "./scale.ts";

interface Note {
  readonly isFault: boolean;
  readonly text: string;
  readonly place: Place;
}

/** A live stream always has a few offsets between a checkpoint and its read. */
const backlogOffsetsMin = 1000;

function notesOf({ streams, jobs }: StatusReport): Note[] {
  const notes: Note[] = [];
  const stopped = jobs.filter(({ owner }) => owner === null);
  if (stopped[0])
    notes.push({
      isFault: true,
      text: `No run has ${stopped.map(({ name }) => name).join(", ")}. Results are not being refreshed.`,
      place: { job: stopped[0].name },
    });
  for (const { name, holes, unread, rate, secondsLeft, rejected } of streams) {
    const note = (isFault: boolean, text: string, tab?: string): number =>
      notes.push({ isFault, text, place: { stream: name, tab } });
    if (holes[0])
      note(
        true,
        `${name} has ${plural(holes.length, "lost or skipped hole")}, the first over ${rangeText(holes[0])}.`,
        "holes",
      );
    if (unread >= backlogOffsetsMin || rate)
      note(
        false,
        `${name} is ${plural(unread, "offset")} behind${rate ? `: ${number(rate)} a second, about ${number(secondsLeft ?? 0)} s left` : ""}.`,
        "holes",
      );
    if (rejected > 0) note(false, `${name} has ${plural(rejected, "rejected message")}.`, "rejects");
  }
  for (const { name, sinks, threw } of jobs) {
    if (threw)
      notes.push({ isFault: false, text: `${name} threw on some records.`, place: { job: name, tab: "rejects" } });
    for (const { name: sink, failingSince, pending } of sinks.filter(({ failure }) => failure)) {
      const text = `Sink ${sink} of ${name} has been failing since ${timeText(failingSince ?? "")}, with ${plural(pending ?? 0, "change")} waiting.`;
      notes.push({ isFault: true, text, place: { job: name, tab: "sinks" } });
    }
  }
  return notes.sort((a, b) => Number(b.isFault) - Number(a.isFault));
}

/** What an operator should look at first. */
export function Attention({ status, go }: { readonly status: StatusReport; readonly go: Go }): JSX.Element {
  const notes = notesOf(status);
  return (
    <ul class="attention" aria-label="Needs attention">
      {notes.length === 0 && <li class="fine">✓ Nothing needs attention.</li>}
      {notes.map(({ isFault, text, place }) => (
        <li key={JSON.stringify(place) + isFault + text.slice(0, 12)} class={isFault ? "fault" : "notice"}>
          <button type="button" onClick={() => go({ job: undefined, stream: undefined, ...place })}>
            {isFault ? "✕" : "◐"} {text}
          </button>
        </li>
      ))}
    </ul>
  );
}
