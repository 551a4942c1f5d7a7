import type { Duration } from "./duration.ts";

// The compiler's half of `parseDuration`. It refuses only a literal that would be refused when the job is built. Any other
// text still compiles, whether it is a `string`, a template such as `${n}ms`, or a type parameter of the user's own.

/**
 * A parameter that takes a duration. `D` is inferred from the argument, so that "1 hour" fails to compile at that word.
 * Several options of one function can share a `D`. `Also` has the words that are taken too, such as "forever". With a
 * `Sign` of "-", the duration may be negative.
 */
export type CheckedDuration<D extends Duration, Also extends string = never, Sign extends string = never> =
  Accepted<Exclude<D, Misspelt<D, Also, Sign>>>[Verdict<D, Also, Sign>] | InferredFrom<D>;

/**
 * This is a lookup, and not a conditional type, because the compiler resolves a lookup by a type parameter's constraint.
 * It would accept nothing for a conditional type of one.
 */
type Accepted<Spelt> = { readonly spelt: Duration } & Record<string, Spelt | Hint>;

type Hint = "a number and a unit, such as 250ms, 15m, 1h30m or 7d";

/** In a union `string` absorbs "spelt", so one misspelt literal decides for all. */
type Verdict<D extends string, Also extends string, Sign extends string> = D extends unknown
  ? [Misspelt<D, Also, Sign>] extends [never]
    ? "spelt"
    : string
  : never;

/** It adds nothing to a union, but gives the compiler a place to infer `D` from. */
type InferredFrom<D> = [D] extends [never] ? D : never;

/** The literals among `D` that are no duration. */
type Misspelt<D extends string, Also extends string, Sign extends string> = D extends Also
  ? never
  : IsLiteral<D> extends false
    ? never
    : IsDuration<Unsigned<`${D}`, Sign>> extends true
      ? never
      : D;

/** A record whose keys are `string`, or a template, requires none of them. */
type IsLiteral<D extends string> = Record<never, never> extends Record<D, unknown> ? false : true;

type Unsigned<Text extends string, Sign extends string> = [Sign] extends [never]
  ? Text
  : Text extends `${Sign}${infer Rest}`
    ? Rest
    : Text;

type Digit = "0" | "1" | "2" | "3" | "4" | "5" | "6" | "7" | "8" | "9";

/** One or more of a number and its unit. */
type IsDuration<Text> = Text extends `${Digit}${string}`
  ? AfterUnit<AfterNumber<Text>> extends infer Rest extends string
    ? Rest extends ""
      ? true
      : IsDuration<Rest>
    : false
  : false;

type AfterNumber<Text> = Text extends `${Digit | "."}${infer Rest}` ? AfterNumber<Rest> : Text;

type AfterUnit<Text> = Text extends `ms${infer Rest}`
  ? Rest
  : Text extends `${"s" | "m" | "h" | "d" | "w"}${infer Rest}`
    ? Rest
    : undefined;
