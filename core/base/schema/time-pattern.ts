import { invalid } from "../errors.ts";

const known = /^%(?:-[dmyHIMSj]|[aAbBhdmyYHIpMSfgnzZjcxXT%])$/;
const wholeDate = [/[Yycx]/, /[mbBhjcx]/, /[djcx]/];

/** Refuses a `strptime` pattern that would fail every batch, or read a time with a part of it made up. */
export function checkTimePattern(format: string): void {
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
  if (!wholeDate.every((part) => part.test(letters.join("")))) throw refuse("lacks a year, a month or a day");
  if (letters.includes("I") && !letters.includes("p")) throw refuse("has a 12-hour clock and no %p");
}
