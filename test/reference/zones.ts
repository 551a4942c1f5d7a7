import { calendarWindow, type Unit } from "./calendar.ts";

const offset = /^([+-])(\d\d):?(\d\d)?$/;

/** Whether a record may give some text as its zone. It does not know which of ICU's abbreviations are refused. */
export function isKnownZone(zone: string | null): zone is string {
  if (zone === null) return false;
  if (offset.test(zone)) return true;
  try {
    return Boolean(new Intl.DateTimeFormat("en-US", { timeZone: zone }));
  } catch {
    return false;
  }
}

/** The calendar window that holds an instant in a zone, which may be a fixed offset. */
export function windowInZone(time: number, unit: Unit, zone: string): { start: number; end: number } {
  const [, sign, hours, minutes = "0"] = offset.exec(zone) ?? [];
  if (!sign) return calendarWindow(time, unit, zone);
  const ahead = Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  const { start, end } = calendarWindow(time + ahead, unit, "UTC");
  return { start: start - ahead, end: end - ahead };
}
