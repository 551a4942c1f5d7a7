const KiB = 1024;
const MiB = 1024 * KiB;
const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;

/** Everything that grows has its bound here. docs/limits.md explains the ones that users meet. */
export const limits = {
  /** A century, so that no window or reach leaves the range of a timestamp. */
  durationMsMax: 36_525 * 24 * hour,
  /** Names become object keys and row ids. */
  nameLengthMax: 100,
  /** Each column adds to every query's text and plan. */
  columnsMax: 1000,
  /** Each level of struct or list is parsed in a pass of its own. */
  nestingMax: 16,
  /** A message's key, value and headers. Parsing one takes several times its size, on each thread. */
  recordBytesMax: 16 * MiB,
  /** Levels inside a `t.json()` value. JavaScript walks one by recursion. */
  jsonNestingMax: 128,
  /** Partners of one left record under `pick: "all"`. A hot key's pairs grow as the square of its records. */
  partnersMax: 10_000,
  /** Right rows for each key, past which a join in bulk hashes on time too. That costs a second copy of the right side. */
  busyJoinKeyRows: 50,
  /** A hopping window copies a record's partial aggregate into each window that holds it. */
  windowsPerRecordMax: 10_000,
  /** `nthLargest` and `nthSmallest` keep this many values for each group. */
  rankMax: 10_000,
  /** Values in one list of `collect`. Each change to a group writes its whole list again. */
  collectedValuesMax: 100_000,

  /** The JSON of a user's query once it is parsed, or of its plan. */
  sqlTreeBytesMax: 16 * MiB,
  /** The names and types of its answer's columns. A short query can double a struct's fields at each step. */
  sqlColumnsBytesMax: MiB,

  /** How far down a table its header is looked for. */
  headerLinesMax: 100,
  /** Files that a stream remembers, to notice one given twice. Every checkpoint rewrites the list. */
  ingestedFilesMax: 256,
  /** What `init` reads to learn a stream's columns. The bytes bound a topic's sample, which is held in memory. */
  sampleRecordsMax: 20_000,
  sampleBytesMax: 32 * MiB,
  /** Rejects in the report for one ingested file. */
  ingestRejectsShown: 100,
  /** How far before a Kafka Connect archive's last file, and after its end, its records are compared with the log's. */
  connectComparedOffsets: 100_000,
  /** The folders in which the connector may have had a file of one partition open at once. */
  connectOpenFilesMax: 256,
  /** The files of such an archive that are fetched at once, and that are read together. */
  connectFetchesAtOnce: 8,
  connectFilesTogetherMax: 1024,
  /** Offsets at each end of a partition whose times stand for the topic's, when an import is checked for overlap. */
  overlapSampleOffsets: 100,
  /** The small Parquet files of an Iceberg table or a Connect archive that are ingested as one, and their bytes in all. */
  tableFilesTogetherMax: 32,
  tableBytesTogetherMax: 32 * MiB,
  /** One block of an Avro file, such as an Iceberg manifest, once it is decompressed. */
  avroBlockBytesMax: 256 * MiB,
  /** The header of an Avro file, which has its schema. */
  avroHeaderBytesMax: 4 * MiB,
  /** Differences that the report of a comparison lists, unless it is given a limit. */
  changesListedDefault: 10_000,

  /** What queries, reads and operator state may use in all. */
  memoryBytesDefault: 1024 * MiB,
  /** DuckDB's share of that memory. */
  queryMemoryShare: 0.625,
  /** The share for the live operators' state. The rest buffers reads, each twice over: as fetched, and as spooled. */
  stateMemoryShare: 0.125,
  /** What each of DuckDB's threads needs of that share for buffers that can't spill, such as a group of wide rows. */
  threadBytes: 48 * MiB,
  /** What a join, sort or plain TypeScript step needs for each narrow input row. Wider ones spill. */
  materialisedRowBytes: 100,
  /** Four running queries fill libuv's thread pool and stall file and DNS calls, so only a quick one may be the fourth. */
  queriesAtOnceMax: 3,
  /** Rows that cross from DuckDB to JavaScript at a time. */
  pageRows: 32_768,
  /** How long a loop in JavaScript, as over a user's function, may go on before the event loop gets a turn. */
  turnMsMax: 5,
  /** Downloaded segments kept on disk. Files in use don't count against it. */
  cacheBytesDefault: 10 * 1024 * MiB,
  transfersAtOnceMax: 8,
  /** How many of those a re-run may use to fetch ahead, so that whatever is waited for still has a turn. */
  transfersAheadMax: 4,
  /** One more request to a store costs about as much as this many more bytes in another. */
  requestCostBytes: MiB,
  /** A segment's columns can be fetched apart if its row groups are of this size. */
  directoryGroupBytesMin: 2 * MiB,

  /** A segment is buffered before upload, so this bounds memory for each read. */
  segmentBytesDefault: 64 * MiB,
  /** How long a record may stay in the log alone. */
  segmentAgeMsDefault: 5 * minute,
  /** A batch's event times are indexed as this many ranges, so one late record doesn't stretch it. */
  timeBucketsMax: 24,
  /** Records this close in time always share one of those ranges. */
  timeGrainMs: second,
  /** A live run's reads go into one batch for this long. */
  batchOpenMs: second,
  /** Batches stay apart this long, so that jobs see exactly which times are new. Then they merge. */
  batchMergeAgeMs: 10 * second,
  /** Offsets that a merged batch keeps, to say when its records were read. Past it the closest in time merge. */
  readMarkOffsetsMax: 64,
  /** Unread holes in a partition. Past it the oldest merge, which only widens their assumed times. */
  unreadHolesMax: 64,
  /** Changes of input kept apart in a stream's entry. Past it the oldest merge. */
  rewritesMax: 16,
  /** Finished erasures kept apart for a stream. Past it the oldest merge, and their values are still remembered. */
  erasuresMax: 16,
  /** Values that one stream remembers as erased. Each takes 32 bytes in a process that reads the stream live. */
  erasedValuesMax: 2_000_000,
  /** Characters of a message that doesn't decode in which an erased value is looked for. */
  looseTextLengthMax: 1024 * 1024,
  /** The live decoder looks through such a message itself up to this size, and leaves a larger one to DuckDB. */
  liveLooseBytesMax: 16 * 1024,
  /** Values of one erasure that the messages which stay are searched for, to say how many mention one. */
  mentionedValuesMax: 1000,
  /** Changes of a job's rows that are kept apart for the jobs that read it. Past it, some merge. */
  resultChangesMax: 16,
  /** A live lookup keeps this many of a key's versions, and all of those from this long before its last. */
  lookupVersions: 32,
  lookupLookBackMs: 60 * second,
  /** Beside a key's running totals, a live `over` keeps its rows from this long before its last, within these counts. */
  runningLookBackMs: 60 * second,
  runningRowsMin: 32,
  runningRowsMax: 10_000,
  /** Runs of offsets that one such change keeps, to tell effects which rejects were accepted. */
  recoveredSpansMax: 256,
  /** A record dated further than this after its checkpoint moves no frontier. */
  futureMs: minute,
  /** Offsets read first from the head of each partition after an outage. */
  headOffsets: 2000,
  /** More unread offsets than this in a partition are a backlog, which live reads leave alone. */
  liveOffsetsMax: 100_000,
  /** Over `burstOffsetsMin` new offsets within `burstEveryMs` are a burst. The head then reads in bulk, at that interval. */
  burstOffsetsMin: 20_000,
  burstEveryMs: 200,
  /** A read of up to this many messages is copied into its stream's table of fresh records. More get a table of their own. */
  copiedMessagesMax: 10_000,
  /** How many such tables a stream may have. A query reads their union. */
  freshTablesMax: 128,
  /** What the head decodes in one turn of the event loop, where the log lets it choose. */
  headReadBytes: MiB,
  /** The least time from the start of one tick to the start of the next. */
  tickMsMin: 4,
  /** Ticks pause for a sink's delivery for at most this long, and not at all once this many in a row have taken longer. */
  deliveryPauseMsMax: 30,
  slowDeliveriesMax: 16,
  /** Writes that no sink waits for, such as a view's, get a tick this often, and are made at most at this rate. */
  unhurriedTickMs: 40,
  unhurriedTickMsMax: 100,
  unhurriedWritesPerSecond: 250,
  /** Messages that may wait for one job's operators. Past it the job leaves the ticks, and catches up in bulk. */
  mailboxBytesMax: 8 * MiB,
  /** Changes that a job may hold back for a slower freshness level. */
  pendingRowsMax: 50_000,
  /** A job with no sinks has each tick rewrite its last changelog entry while that is this small. */
  openPatchBytesMax: 4 * KiB,
  /** How often a busy stream's frontier moves. */
  frontierEveryMs: 100,
  /** With more streams, jobs and views than this, each one's periodic checks are spaced out in proportion. */
  membersAtFullPace: 40,
  /** Views that refresh in bulk at once, and how long one may keep the next waiting. */
  viewTurnsAtOnce: 3,
  viewTurnMsMax: second,
  /** Backlog reads in flight, so that fetching overlaps parsing and uploading. */
  backlogReadsAtOnce: 2,
  /** While a backlog is read, a job pauses for this many times as long as it spent reading records again, up to a bound. */
  backlogPauseFactor: 8,
  backlogPauseMsMax: 60 * second,
  /** The partitions that one read fetches side by side. */
  partitionsAtOnce: 4,
  /** The threads that decode and compress what is read in bulk. The one thread that fetches can't keep more of them busy. */
  spoolThreadsMax: 6,
  /** Fewer bytes of messages than this take about a millisecond, and are not worth handing to one of those threads. */
  threadedGroupBytesMin: 256 * 1024,
  /** A backlog's oldest offsets go first once they are this far through the log's retention. */
  retentionAgeShare: 0.5,
  /** Or once they are within this share of the partition's offsets from a start that retention has moved. */
  retentionOffsetShare: 0.2,
  /** A backlog is skipped only behind this many old records in a row, so a few late ones don't cause it. */
  skipEvidenceRecords: 100,
  /** Past leader epochs whose ends are kept for each partition. Only a leader that missed a whole epoch needs any. */
  epochsKept: 4,
  /** How often lag tools are told of new progress. */
  progressReportEveryMs: 2000,
  /** How often they are told of the same again, since Kafka forgets an idle group's offsets after some days. */
  progressRepeatMs: 3_600_000,
  /** This many segments of like size are compacted into one. */
  compactionFanIn: 8,
  /** Segments that were read this long ago are compacted by their size in the store, and not by their messages'. */
  oldSegmentAgeMs: 24 * hour,
  /** How many times `archive.segmentSize` the messages of such a segment may come to. */
  oldSegmentGrowthMax: 16,
  /** The newest segments of a stream, and files of a table, that stay in the catalog itself. */
  recentEntriesKept: 64,
  /** Older ones are packed into a page of an index once there are this many. */
  pageEntriesMax: 64,
  /** Pages of one stream or table that the catalog lists. Past it some are packed into a higher page. */
  rootPagesMax: 24,
  /** Pages that one commit packs or unpacks, as when a long history is first indexed. */
  pagesPerCommitMax: 128,
  /** Pages that a process keeps in memory. */
  cachedPagesMax: 64,
  /** Columns whose least and greatest value a segment's entry has, and the bytes of each such value. */
  boundedColumnsMax: 32,
  boundBytesMax: 64,

  /** Input rows in one refresh. A live run takes fewer, so that new records never wait long. */
  bulkRowsMax: 64_000_000,
  liveBulkRowsMax: 2_000_000,
  /** Work on up to this many records is published before any larger work begins. */
  quickRows: 100_000,
  /** A refresh always gives this many new records to the live operators. More may be cheaper to recompute. */
  liveRows: 2000,
  /** Unless they have more bytes than this. The live operators are given every column, and DuckDB reads only those it needs. */
  liveBytes: 2 * MiB,
  /** A record costs about this many times more on the live path than in bulk, when a refresh has to read it back. */
  liveCostFactor: 50,
  /** The same where DuckDB first reduces the new records to partial aggregates. */
  partialsCostFactor: 4,
  /** The rows that one operator may make in one push, and the bytes of a push's records or calls. More go to DuckDB. */
  livePushRowsMax: 200_000,
  livePushBytesMax: 16 * MiB,
  /** Operator state for times that no push has needed for this long is dropped: in any case, and if memory is short. */
  stateIdleMs: 2 * minute,
  statePressedIdleMs: 5 * second,
  /** Entries of operator state that leave memory together. */
  stateEvictionEntries: 256,
  /** Entries from which one push drops idle times, beyond as many as it has used, so that no tick waits for them all. */
  stateSweptEntries: 1024,
  /** How long a job keeps to a fallback, after a bad value or a lack of memory called for it. */
  fallbacksMs: 10 * minute,
  /** Session lengths are indexed as this many ranges. */
  sessionExtentsMax: 128,
  /** Ranges in one SQL predicate. More are joined across their smallest gaps. */
  predicateRangesMax: 64,

  icebergEveryMsDefault: minute,
  icebergKeepMsDefault: hour,
  /** Every reader parses the list of a table's snapshots, so the oldest expire early past this. */
  icebergSnapshotsMax: 100,
  /** Files in one Iceberg manifest, which bounds what a change of one file has to write again. */
  manifestFilesMax: 512,

  /** A result file up to this size sits in the catalog and needs no upload. */
  inlineBytesMax: 256 * KiB,
  /** A table's patches are compacted into Parquet past either of these. */
  patchesMax: 48,
  patchBytesMax: 2 * MiB,
  /** Rows in a compacted result file, which bounds what one compaction has to rewrite. */
  layerRowsMax: 500_000,
  /** Rows held at a time where one can be of any size: in a row group with lists, or a page of saved state. */
  wideGroupRows: 2048,
  /** A result file that later results have cut into more ranges than this is rewritten. */
  layerRangesMax: 128,
  /** Outbox entries in the catalog before they are packed into one object. */
  outboxEntriesMax: 64,
  /** Rows in one delivery to a sink, where they can be divided, so that its transactions stay short. */
  deliveryRowsMax: 200_000,
  /** What an effect has lately been given stays in memory up to this size, and is committed once this much is new. */
  givenRowsBytesMax: 8 * MiB,
  /** How often a long run of an effect's calls is committed. A crash repeats about this much. */
  effectSaveEveryMs: second,
  /** How long a takeover waits for a live run to bring a job up to date, or to get past a sink's failure. */
  takeoverWaitMsMax: 10 * second,
  /** How long it looks for a moment when both jobs have the same records, if they share an effect. */
  takeoverStepWaitMs: 2 * second,
  /** State entries buffered in memory before they go to disk. */
  stateEntriesBuffered: 20_000,
  /** The timers that one key's timers may set between two of its records, and those in a row for one instant. */
  chainedTimersMax: 100_000,
  timerRoundsMax: 1000,
  /** The timers that are called ahead of the horizon to reach one record. Past that, the record waits for the horizon. */
  timersAheadMax: 100,

  /** Records in a page of the global log, and the streams that it queries for them. */
  feedRecordsDefault: 1000,
  feedRecordsMax: 10_000,
  feedQueriesMax: 32,
  /** A page of rows or records ends once its values pass this. */
  pageBytesMax: 8 * MiB,
  /** How long a reader of the global log may wait for news. */
  feedWaitMsMax: 30 * second,

  /** Views in one process's memory, and in the catalog. Past it the least recently used is evicted. */
  liveViewsMax: 1000,
  savedViewsMax: 4000,
  /** A snapshot is held in memory and may be sent whole, so it has only the newest rows. */
  viewRowsMax: 5000,
  viewBytesMax: MiB,
  viewEveryMs: 100,
  viewIdleMsDefault: 5 * minute,
  /** A saved view is deleted when nobody has asked about it for this long. */
  viewKeepMs: 30 * 24 * hour,
  /** How long a snapshot waits for its view to catch up, before it is given as `stale`. */
  viewWaitMsMax: 20 * second,

  /** In a fleet, a stream's partitions are shared among this many readers. Each makes its own commits. */
  readersMax: 4,
  shardsMax: 64,
  /** How soon a job's owner looks for its shards' answers. */
  shardPollMs: 10,
  /** Bulk tasks that a worker does at once: fewer than its queries, so that live work always has a turn. */
  workerTasksAtOnce: 2,
  /** How often a worker with more than its share of assignments gives some up. */
  shedEveryMs: 5 * second,
  /** A re-run is cut finer than the fleet needs, so that no worker is left with much after the others have finished. */
  rerunChunksPerWorker: 6,
  /** For the same reason its last chunks shrink, until they are about this many times smaller. */
  rerunTaper: 4,
  rerunChunkRowsMin: 1000,
  /** A re-run with segments to download is cut into about this many chunks, if they read at most this much more. */
  coldRerunChunks: 6,
  coldRerunRereadMax: 1.1,
  /** With no fleet, a re-run starts a child process only for this many records of a `process` step, and this much `memory`. */
  childProcessRecordsMin: 100_000,
  childProcessBytesMin: 256 * MiB,
  /** How long a re-run's chunks outlast its last progress, and its outcome stays in `status`. */
  rerunKeepMs: 24 * hour,

  /** Sites that a request may pass. */
  hopsMax: 8,
  /** How long a site may take over computing and sending rows. A ticket for them lasts as long. */
  siteAnswerMsMax: 5 * minute,
  /** Offsets of an export in one reply to a job that reads it. */
  siteReadOffsetsMax: 50_000,
  /** About how many rows of an exported job go in one reply to a mirror. */
  siteCopyRowsMax: 50_000,
  /** How often a reader of an export that has nothing to read asks its site again. */
  sitePollMs: 250,

  leaseMs: 15 * second,
  /** How long an erasure waits for a process to empty its cache, or for a sink that makes no progress. */
  erasureWaitMsMax: 60 * second,
  /** How long it waits for another process's job or sink that keeps failing. That process tries again meanwhile. */
  erasureFailingMsMax: 20 * second,
  /** How long a re-run may hold back live results while it works out what its sinks must be told. */
  fenceMs: 5 * minute,
  /** How long `seal` waits for a live run to take in the records that had been read when it was asked. */
  sealWaitMs: 30 * second,
  /** A job with no fixed windows seals by itself in steps of the longer of these, or of the shorter if `after` is less. */
  sealStepMsMax: minute,
  sealStepMsMin: second,
  /** A replaced object outlives its entry by this long, for readers that still hold an old snapshot. */
  graceMs: 10 * minute,
  /** How long the sweeper leaves the objects that a backup lists. */
  backupKeepMsDefault: 7 * 24 * hour,
  /** An upload that has not been committed or renewed for this long is cancelled. */
  uploadMs: hour,
  maintenanceEveryMs: 5 * second,
  /** How often an idle process looks for other processes' commits. */
  idlePollMs: second,
  /** A sink that can tell whether it was emptied is asked this often while it has nothing to take. */
  sinkRecheckMs: 5 * second,
  /** How long a quiet stream may go without a checkpoint, and the same in a process that has very many. */
  quietPollMsMax: 5 * second,
  slowedPollMsMax: minute,
  /** The same again, if its log reports every change by itself. */
  safeguardLookMs: 10 * minute,
  backoffMsMin: 100,
  backoffMsMax: 15 * second,
  /** A command that must end gives up on a fault after this many tries. */
  attemptsMax: 5,
  /** Losing a race costs only the work done, so it is tried more often. */
  conflictsMax: 50,
} as const;
