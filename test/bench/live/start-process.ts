import { once } from "node:events";
import { Mutex } from "async-mutex";
import { forkScript } from "../bench-project.ts";

/**
 * Starts a script that calls `answerParent`, so that its time and memory are measured apart from the load's. Gives the
 * script's functions, and `stop`.
 */
export async function startProcess(script, options) {
  const child = await forkScript(script, [JSON.stringify(options)], { serialization: "advanced" });
  const exited = once(child, "exit");
  const nextAnswer = async () => {
    const [message] = await Promise.race([once(child, "message"), exited]);
    if (!child.connected) throw new Error(`${script} ended before it answered. Its error is above.`);
    return message.answer;
  };
  // An answer doesn't name its question, so only one is asked at a time.
  const mutex = new Mutex();
  const call = (name, args) =>
    mutex.runExclusive(() => {
      // A process that has died is reported by the answer that it fails to give.
      child.send({ name, args }, () => {});
      return nextAnswer();
    });
  const functions = {};
  for (const name of await nextAnswer()) functions[name] = (...args) => call(name, args);
  const stop = async () => {
    if (child.connected) child.disconnect();
    const [code, signal] = await exited;
    if (code !== 0) throw new Error(`${script} ended with ${code ?? signal}.`);
  };
  return { ...functions, stop };
}
