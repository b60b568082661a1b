-- A task is an extract block, named "pipeline/block". Times are Unix microseconds.

-- What a source's checkpoints have stored.
CREATE TABLE source_state (
  task  TEXT NOT NULL,
  key   BLOB NOT NULL,
  value BLOB NOT NULL,
  PRIMARY KEY (task, key)
) STRICT, WITHOUT ROWID;

-- The outbox. Each body is in the file outbox/EVENT. Its header is made afresh
-- for each publish, so that it can be renumbered or sealed to a new key.
CREATE TABLE packets (
  id       INTEGER PRIMARY KEY AUTOINCREMENT,
  task     TEXT NOT NULL,
  event    TEXT NOT NULL,
  created  INTEGER NOT NULL,
  origin   TEXT NOT NULL,
  stages   TEXT NOT NULL, -- JSON
  size     INTEGER NOT NULL,
  sha256   TEXT NOT NULL,
  data_key BLOB
) STRICT;
CREATE INDEX packets_by_task ON packets (task, id);

-- A packet's place in each stream that has yet to sign for it.
CREATE TABLE entries (
  task      TEXT NOT NULL,
  recipient TEXT NOT NULL,
  seq       INTEGER NOT NULL,
  packet    INTEGER NOT NULL,
  prev      TEXT NOT NULL,
  replay    INTEGER NOT NULL,
  upto      INTEGER NOT NULL, -- the epoch's bytes, through this packet
  PRIMARY KEY (task, recipient, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX entries_by_packet ON entries (packet);

CREATE TABLE out_streams (
  task          TEXT NOT NULL,
  recipient     TEXT NOT NULL,
  epoch         INTEGER NOT NULL,
  round         INTEGER NOT NULL,
  last          INTEGER NOT NULL,
  last_digest   TEXT NOT NULL,
  sent          INTEGER NOT NULL,
  signed        INTEGER NOT NULL,
  signed_digest TEXT NOT NULL,
  aside         INTEGER NOT NULL,
  queued_bytes  INTEGER NOT NULL,
  signed_bytes  INTEGER NOT NULL,
  copying       INTEGER NOT NULL,
  copy_cursor   BLOB,
  copy_end      INTEGER NOT NULL,
  receipt       BLOB, -- the signed packet that set "signed"
  PRIMARY KEY (task, recipient)
) STRICT;

-- Calls owed to a source. A finish token is due once no packet of its task
-- up to "after" remains; an ack token has no "after" and is due at once.
CREATE TABLE tokens (
  id    INTEGER PRIMARY KEY AUTOINCREMENT,
  task  TEXT NOT NULL,
  after INTEGER,
  token BLOB NOT NULL
) STRICT;
CREATE INDEX tokens_by_task ON tokens (task, after);

CREATE TABLE in_streams (
  task   TEXT NOT NULL,
  sender TEXT NOT NULL,
  epoch  INTEGER NOT NULL,
  seq    INTEGER NOT NULL,
  digest TEXT NOT NULL,
  aside  INTEGER NOT NULL,
  PRIMARY KEY (task, sender)
) STRICT;

-- Input that can never be applied, as a batch.
CREATE TABLE aside (
  id     INTEGER PRIMARY KEY AUTOINCREMENT,
  time   INTEGER NOT NULL,
  task   TEXT NOT NULL,
  sender TEXT NOT NULL,
  event  TEXT NOT NULL,
  block  TEXT NOT NULL,
  reason TEXT NOT NULL,
  batch  BLOB NOT NULL
) STRICT;

-- The task log.
CREATE TABLE log (
  id     INTEGER PRIMARY KEY AUTOINCREMENT,
  time   INTEGER NOT NULL,
  action TEXT NOT NULL,
  task   TEXT NOT NULL,
  peer   TEXT NOT NULL,
  event  TEXT NOT NULL,
  seq    INTEGER NOT NULL,
  bytes  INTEGER NOT NULL,
  detail TEXT NOT NULL
) STRICT;
