import { invalid } from "../../core/base/errors.ts";

/** Every store refuses the same keys, so an archive can be copied between them and no key leaves its folder. */
export function checkKey(key: string): string {
  if (key.split("/").every((part) => /^[^.\\\p{Cc}][^\\\p{Cc}]*$/u.test(part))) return key;
  throw invalid(
    `${JSON.stringify(key)} can't name an object in a store.`,
    `Use names joined by "/" that don't start with a dot, and have no backslash or control character.`,
  );
}
