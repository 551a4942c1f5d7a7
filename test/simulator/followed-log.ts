/** How long a fetch waits for records. The end of a transaction is noticed only then. */
const fetchWaitMs = 500;

/**
 * The log's `follow`, as one process has it. It does all that the port allows: it ends for no reason, tells of only some
 * partitions, and gives fewer records than there are, or none.
 */
export async function* followLog(owner, { topic, topicId, from, signal }) {
  const { world } = owner;
  const { log, random } = world;
  const next = new Map(from);
  const toldEnds = new Map();
  let hasEnded = false;
  const isNews = ({ partition, stable, end }) => next.get(partition) < stable || toldEnds.get(partition) !== end;
  const takesADescribe = ({ partition, start, unreachable }) => unreachable || next.get(partition) < start;

  const newsOf = (state) => {
    const { partition, stable, end } = state;
    const first = next.get(partition);
    const records = log.recordsOf(topicId, partition).filter(({ offset }) => first <= offset && offset < stable);
    const readInto = (into) => {
      hasEnded ||= random.oneIn(40);
      const isCut = hasEnded || random.oneIn(4);
      const given = isCut ? records.slice(0, random.below(records.length + 1)) : records;
      if (given.length < records.length) world.count("partial news");
      for (const { offset, message } of given) {
        // A tombstone has only a key, and any other message has only a value.
        const bytes = Buffer.from(message.value ?? message.key);
        const [keyLength, valueLength] = message.value === null ? [bytes.length, -1] : [-1, bytes.length];
        into.add(offset, message.loggedAt, bytes, 0, keyLength, 0, valueLength, 0, 0);
      }
      next.set(partition, first + given.length);
      return first + given.length;
    };
    toldEnds.set(partition, end);
    return { ...state, from: first, readInto };
  };

  while (!signal.aborted && owner.isAlive && !hasEnded) {
    const { id, partitions } = await log.describe(topic);
    const followed = partitions.filter(({ partition }) => next.has(partition));
    if (id !== topicId || followed.some(takesADescribe)) return;
    const news = followed.filter((state) => isNews(state) && !random.oneIn(5)).map(newsOf);
    await owner.sleep(1 + random.below(6), signal);
    if (signal.aborted || !owner.isAlive) return;
    if (news.length > 0) {
      world.count("news");
      yield news;
    } else if (!followed.some(isNews)) await log.wait(topic, next, fetchWaitMs, signal);
    hasEnded ||= random.oneIn(40);
  }
  if (hasEnded) world.count("following ended early");
}
