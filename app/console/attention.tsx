import type { JSX } from "preact";
import type { FailureStatus, StatusReport } from "../../core/serving/reports/reports.ts";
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

function failureNotes(failures: readonly FailureStatus[], place: Place): Note[] {
  return failures.map(({ doing, since, message, retrying }) => {
    const subject = doing.charAt(0).toUpperCase() + doing.slice(1);
    const state = retrying ? "keeps failing" : "was failing when its run ended";
    return {
      isFault: true,
      text: `${subject} ${state}${since ? `, since ${timeText(since)}` : ""}: ${message}`,
      place,
    };
  });
}

function notesOf({ streams, jobs }: StatusReport): Note[] {
  const notes: Note[] = [];
  const stopped = jobs.filter(({ owner }) => owner === null);
  if (stopped[0])
    notes.push({
      isFault: true,
      text: `No run has ${stopped.map(({ name }) => name).join(", ")}. Results are not being refreshed.`,
      place: { job: stopped[0].name },
    });
  for (const { name, holes, unread, rate, secondsLeft, rejected, failures } of streams) {
    notes.push(...failureNotes(failures, { stream: name }));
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
  for (const { name, sinks, threw, failures } of jobs) {
    const rejects = { job: name, tab: "rejects" };
    notes.push(...failureNotes(failures, { job: name, tab: "status" }));
    if (threw) notes.push({ isFault: false, text: `${name} has rejects.`, place: rejects });
    for (const { name: sink, rejected } of sinks.filter((each) => each.rejected > 0))
      notes.push({
        isFault: true,
        text: `Sink ${sink} of ${name} has refused ${plural(rejected, "row")}.`,
        place: rejects,
      });
    for (const { name: sink, failingSince, pending, failure } of sinks.filter((each) => each.failure)) {
      const text = `Sink ${sink} of ${name} has been failing since ${timeText(failingSince ?? "")}, with ${plural(pending ?? 0, "change")} waiting: ${failure}`;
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
        <li key={JSON.stringify(place) + isFault + text.replace(/\d/g, "")} class={isFault ? "fault" : "notice"}>
          <button type="button" onClick={() => go({ job: undefined, stream: undefined, ...place })}>
            {isFault ? "✕" : "◐"} {text}
          </button>
        </li>
      ))}
    </ul>
  );
}
