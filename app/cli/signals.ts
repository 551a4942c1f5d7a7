/** npm passes on a Ctrl-C that the terminal has already sent us. That echo is not a second request. */
const echoMs = 50;

/** The first SIGINT or SIGTERM calls `stop`. The second calls `abandon` and ends the process at once. */
export function watchSignals(stop: (signal: NodeJS.Signals) => void, abandon: () => void): void {
  let first: { readonly signal: NodeJS.Signals; readonly at: number } | undefined;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (!first) {
      first = { signal, at: performance.now() };
      stop(signal);
    } else if (signal !== first.signal || performance.now() - first.at > echoMs) {
      abandon();
      // process.exit would wait for any query that is still on a thread.
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
  };
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
}
