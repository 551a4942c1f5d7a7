import type { ComponentChildren, JSX } from "preact";
import type { Status } from "../../core/ports/sink.ts";
import type { Live } from "./api.ts";
import { type Span, shareAt, ticksOf, timeText } from "./scale.ts";

export function isSettled({ _status }: Readonly<Record<string, unknown>>): boolean {
  return _status === "complete" || _status === "sealed";
}

/** Each status has a sign and a pattern as well as a colour. */
export const signs: Readonly<Record<Status, string>> = {
  sealed: "■",
  complete: "✓",
  provisional: "~",
  outdated: "↺",
  stale: "…",
  partial: "◐",
  gap: "✕",
};

export const number = (value: number): string => value.toLocaleString("en-US", { maximumFractionDigits: 6 });
export const plural = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const cellCharactersMax = 300;

/** Any value as text. Preact puts it in a text node, so a record can't become markup. */
export function cellText(value: unknown): string {
  if (value === null || value === undefined) return "–";
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(7)));
  const text = typeof value === "object" ? JSON.stringify(value) : String(value);
  if (/^\d{4}-\d\d-\d\dT[\d:.]{12}Z$/.test(text)) return timeText(text);
  return text.length > cellCharactersMax ? `${text.slice(0, cellCharactersMax)}…` : text;
}

export function StatusTag({ status }: { readonly status: Status }): JSX.Element {
  return (
    <span class={`tag ${status}`}>
      {signs[status]} {status}
    </span>
  );
}

export function Legend({
  entries,
}: {
  readonly entries: readonly (readonly [style: string, label: string])[];
}): JSX.Element {
  return (
    <ul class="legend">
      {entries.map(([style, label]) => (
        <li key={label}>
          <span class={`swatch ${style}`} />
          {label}
        </li>
      ))}
    </ul>
  );
}

export function Axis({ view }: { readonly view: Span }): JSX.Element {
  return (
    <div class="axis" aria-hidden="true">
      {ticksOf(view).map(({ at, label }) => (
        <span key={at} style={{ left: `${100 * shareAt(view, at)}%` }}>
          {label}
        </span>
      ))}
    </div>
  );
}

interface TableProps<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  readonly columns: readonly (readonly [heading: string, cell: (row: Row) => ComponentChildren, isNumber?: boolean])[];
  readonly rowStyle?: (row: Row) => string | undefined;
}

export function Table<Row>({ label, rows, columns, rowStyle }: TableProps<Row>): JSX.Element {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard can scroll only what it can focus.
    <section class="scroll" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(([heading, , isNumber]) => (
              <th key={heading} scope="col" class={isNumber ? "number" : undefined}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at} class={rowStyle?.(row)}>
              {columns.map(([heading, cell, isNumber]) => (
                <td key={heading} class={isNumber ? "number" : undefined}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export function Problem({ error }: { readonly error: Error | undefined }): JSX.Element | null {
  return error ? (
    <p class="problem" role="alert">
      ✕ {error.message}
    </p>
  ) : null;
}

/** What has come of a request: its failure, its answer, or that it is on its way. */
export function Answer<T>({
  live,
  children,
}: {
  readonly live: Live<T>;
  readonly children: (value: T) => ComponentChildren;
}): JSX.Element {
  return (
    <>
      <Problem error={live.error} />
      {live.value ? children(live.value) : !live.error && <p class="quiet">Loading…</p>}
    </>
  );
}

interface ChoiceProps {
  readonly label: string;
  readonly value: string;
  readonly choices: readonly string[];
  readonly onChoose: (value: string) => void;
}

export function Choice({ label, value, choices, onChoose }: ChoiceProps): JSX.Element {
  return (
    <label>
      {label}{" "}
      <select value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );
}

/** Gives a form's fields by name when it is submitted. */
export function onFields(
  use: (fields: Readonly<Record<string, string>>, form: HTMLFormElement) => void,
): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    use(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])), form);
  };
}
