/** Keeps in `liveJobs` the jobs and views that take part in a process's ticks, and counts the times that they detach. */
export function watchTicks(owner, ticker) {
  const subscribe = ticker.subscribe.bind(ticker);
  ticker.subscribe = (live) => {
    const detach = live.detach.bind(live);
    live.detach = () => {
      if (live.attachment && owner.isAlive) {
        owner.world.count("detach");
        owner.world.say(`${owner.pid}: ${live.name} detaches`);
      }
      detach();
    };
    const leave = subscribe(live);
    owner.liveJobs.add(live);
    return () => {
      owner.liveJobs.delete(live);
      leave();
    };
  };
}
