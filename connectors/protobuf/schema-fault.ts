import { messageOf } from "../../core/base/errors.ts";
import type { SchemaSource } from "../schema-registry/message-schema.ts";

/** A mistake in a schema. Its message begins with the file, and the line if that is known. */
export class SchemaFault extends Error {
  readonly remedy: string;

  /** `near` matches the place in the text, or is its line. */
  constructor({ name, text }: SchemaSource, near: RegExp | number | undefined, problem: string, remedy: string) {
    const at = near instanceof RegExp ? withoutComments(text).search(near) : -1;
    const line = at >= 0 ? text.slice(0, at).split("\n").length : typeof near === "number" ? near : undefined;
    super(`${name}${line === undefined ? "" : `, line ${line}`}: ${problem}`);
    this.remedy = remedy;
  }
}

/** Blanks them out, so that the rest keeps its place. */
function withoutComments(text: string): string {
  return text.replace(/"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[\s\S]*?\*\//g, (token) =>
    token.startsWith('"') ? token : token.replace(/./g, " "),
  );
}

/** Matches the text, whatever characters it has. */
export function literally(text: string): string {
  return text.replace(/[^\w]/g, "\\$&");
}

/** protobufjs gives a line for a bad token. For a clash it gives only a number or a name, and the message that has it. */
export function parseFault(source: SchemaSource, error: unknown): SchemaFault {
  const message = messageOf(error);
  const [, problem = message, line] = /^(.*) \((?:.*, )?line (\d+)\)$/s.exec(message) ?? [];
  const [, id, name, owner = ""] = /(?:id (\d+)|name '(\w+)').* in \w+ \S*?(\w*)$/.exec(message) ?? [];
  const clash = id ? String.raw`=\s*${id}\b` : name && String.raw`\b${name}\s*[={]`;
  const before = message.startsWith("duplicate") ? `${clash}[^]*?` : "";
  const near = line
    ? Number(line)
    : clash
      ? lineAfter(source, String.raw`\b${owner}\b[^]*?${before}${clash}`)
      : undefined;
  const said = problem.replace(/^illegal \w[\w ]* 'null'/, "it ends too soon").slice(0, 200);
  return new SchemaFault(source, near, said, "Correct it, so that protoc accepts it.");
}

function lineAfter({ text }: SchemaSource, pattern: string): number | undefined {
  const match = new RegExp(pattern).exec(withoutComments(text));
  return match ? text.slice(0, match.index + match[0].length).split("\n").length : undefined;
}
