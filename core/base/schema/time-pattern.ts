import { invalid } from "../errors.ts";

const known = /^%(?:-[dmyHIMSj]|[aAbBhdmyYHIpMSfgnzZjcxXT%])$/;
const yearAndMonth = [/[Yycx]/, /[mbBhjcx]/];
const needed = {
  month: { parts: yearAndMonth, words: "a year or a month" },
  day: { parts: [...yearAndMonth, /[djcx]/], words: "a year, a month or a day" },
};

/** Refuses a `strptime` pattern that would fail every batch, or read a time with a part of it made up, down to `finest`. */
export function checkTimePattern(format: string, finest: keyof typeof needed = "day"): void {
  const refuse = (problem: string): Error =>
    invalid(
      `The time format ${JSON.stringify(format)} ${problem}.`,
      'Write a strptime pattern, such as "%d/%m/%Y %H:%M:%S".',
    );
  if (typeof format !== "string" || format.includes("\0")) throw refuse("is not plain text");
  const codes: string[] = format.match(/%-?.?/gs) ?? [];
  const unknown = codes.find((code) => !known.test(code));
  if (unknown) throw refuse(`has the unknown code ${unknown}`);
  const letters = codes.map((code) => code.at(-1)).filter((letter) => letter !== "%");
  const twice = letters.find((letter, at) => letters.indexOf(letter) !== at);
  if (twice) throw refuse(`has %${twice} twice; %m is the month and %M the minute`);
  const { parts, words } = needed[finest];
  if (!parts.every((part) => part.test(letters.join("")))) throw refuse(`lacks ${words}`);
  if (letters.includes("I") && !letters.includes("p")) throw refuse("has a 12-hour clock and no %p");
}
