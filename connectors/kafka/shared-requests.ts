import { setImmediate } from "node:timers/promises";

interface Round<Question, Reply> {
  readonly questions: Question[];
  readonly reply: Promise<Reply>;
}

/**
 * Lets many callers share one request. A question joins those asked in the same turn of the event loop, or while the
 * last request is in flight. It never joins a request that has left, so no reply is older than its question.
 */
export class SharedRequests<Question, Reply> {
  readonly #send: (questions: readonly Question[]) => Promise<Reply>;
  #gathering: Round<Question, Reply> | undefined;
  #inFlight: Promise<unknown> | undefined;

  constructor(send: (questions: readonly Question[]) => Promise<Reply>) {
    this.#send = send;
  }

  /** Gives the reply to the whole round, in which the caller finds its own answer. */
  ask(question: Question): Promise<Reply> {
    this.#gathering ??= this.#nextRound();
    this.#gathering.questions.push(question);
    return this.#gathering.reply;
  }

  #nextRound(): Round<Question, Reply> {
    const questions: Question[] = [];
    const reply = this.#sendInTurn(questions);
    this.#inFlight = reply.then(
      () => {},
      () => {},
    );
    return { questions, reply };
  }

  async #sendInTurn(questions: readonly Question[]): Promise<Reply> {
    await this.#inFlight;
    await setImmediate();
    this.#gathering = undefined;
    return this.#send(questions);
  }
}
