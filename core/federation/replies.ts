import { z } from "zod";
import { ContinuumError, invalid, NotFoundError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Posted } from "../ports/transport.ts";
import type { SiteReply, SiteRequest } from "./messages.ts";
import { exportText } from "./sources.ts";

/** Carries the answer of a reply whose body is rows. */
export const answerHeader = "continuum-answer";

/** A request came back to a site that it had passed, or passed too many. */
export class LoopError extends ContinuumError {}

const envelope = z.object({ path: z.array(z.string()), answer: z.unknown() });
const refusal = z.object({ error: z.object({ kind: z.string(), problem: z.string(), remedy: z.string() }) });

/** Reads a peer's HTTP response as a reply, or throws the error that it stands for. */
export async function replyOf({ status, header, body }: Posted): Promise<SiteReply> {
  const encoded = header(answerHeader);
  if (status === 200 && encoded)
    return { ...envelope.parse(JSON.parse(Buffer.from(encoded, "base64url").toString())), body };

  const json = await readJson(body);
  const reply = envelope.safeParse(json).data;
  if (status === 200 && reply) return reply;

  const refused = refusal.safeParse(json).data?.error;
  if (!refused) throw new Error(`it answered ${status}, and not as a site does`);
  if (status === 404) throw new NotFoundError(refused.problem, refused.remedy);
  if (status === 508) throw new LoopError("invalid", refused);
  if (status < 500) throw invalid(refused.problem, refused.remedy);
  // This names a site further on that is down. A plain error is reported as the peer itself being down.
  if (refused.problem.startsWith("Site ")) throw new ContinuumError("unavailable", refused);
  throw new Error(refused.problem.replace(/\.$/, ""));
}

/** Undefined if the body is not JSON. */
async function readJson(body: Posted["body"]): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > limits.pageBytesMax) throw new Error("its answer is too long");
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}

/** The error for a site that can't be reached, or whose answer can't be used. */
export function down(site: string, reason: string): ContinuumError {
  return new ContinuumError("unavailable", {
    problem: `Site "${site}" is down: ${reason}.`,
    remedy: "Check that it is running, and its url among the peers.",
  });
}

export function loopError(request: SiteRequest, problem: string): LoopError {
  return new LoopError("invalid", {
    problem: `The request for "${exportText(request)}" ${problem}.`,
    remedy: 'Check the name, and each site\'s "next".',
  });
}

/** Why no peer answered. Sites that are down come first, since one of them may have the export. */
export function noAnswerError(request: SiteRequest, failures: readonly ContinuumError[]): ContinuumError {
  const unavailable = failures.filter(({ kind }) => kind === "unavailable");
  if (unavailable.length > 0)
    return new ContinuumError("unavailable", {
      problem: unavailable.map(({ problem }) => problem).join(" "),
      remedy: unavailable[0]?.remedy ?? "",
    });
  return (
    failures.find((failure) => failure instanceof LoopError) ??
    new NotFoundError(
      `No site has an export "${exportText(request)}" that this caller may read.`,
      'Check the name, and the "token" of that site among the peers.',
    )
  );
}
