import { invalid } from "../errors.ts";

const powers = ["", "K", "M", "G", "T"];

/** A number of bytes, or text such as `512MB` or `1GiB`. */
export function parseBytes(size: string | number, what: string): number {
  const [, count, prefix = "", binary] = /^(\d+(?:\.\d+)?) ?(?:([KMGT])(i)?)?B?$/i.exec(String(size)) ?? [];
  const bytes = Math.floor(Number(count) * (binary ? 1024 : 1000) ** powers.indexOf(prefix.toUpperCase()));
  if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw invalid(`${what} is ${JSON.stringify(size)}, which is not a size.`, 'Write it like "512MB" or "1GiB".');
}
