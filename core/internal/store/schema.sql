-- A task is an extract block, named "pipeline/block"; a transforming hub sends on
-- under "pipeline/block@origin". Times are Unix microseconds.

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
  retired       INTEGER NOT NULL,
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

-- The files in spool/ that a task keeps until they are parsed.
CREATE TABLE spool (
  name TEXT PRIMARY KEY,
  task TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- How far a task is through parsing a source's batch, as JSON.
CREATE TABLE parsing (
  task  TEXT PRIMARY KEY,
  place BLOB NOT NULL
) STRICT;

-- How far the files formatted from a stream's last packet have been loaded.
CREATE TABLE formatting (
  name   TEXT PRIMARY KEY,
  epoch  INTEGER NOT NULL,
  seq    INTEGER NOT NULL,
  base   INTEGER NOT NULL, -- the epoch's earlier writes
  done   INTEGER NOT NULL,
  aside  INTEGER NOT NULL,
  layout BLOB NOT NULL     -- JSON
) STRICT;

-- Which input each formatted file's name belongs to.
CREATE TABLE formatted_names (
  scope   TEXT NOT NULL,
  name    BLOB NOT NULL,
  source  BLOB NOT NULL,
  file_id TEXT NOT NULL,
  PRIMARY KEY (scope, name)
) STRICT, WITHOUT ROWID;

-- What is set aside. "sender" is empty at the task's own sender.
CREATE TABLE aside (
  id       INTEGER PRIMARY KEY AUTOINCREMENT,
  time     INTEGER NOT NULL,
  task     TEXT NOT NULL,
  sender   TEXT NOT NULL,
  stage    TEXT NOT NULL,    -- "kind/block"
  step     INTEGER NOT NULL, -- the transforms that it had passed at this node
  origin   TEXT NOT NULL,
  reason   TEXT NOT NULL,
  tbl      TEXT NOT NULL,
  file     TEXT NOT NULL,
  sheet    TEXT NOT NULL,
  line     INTEGER NOT NULL,
  col      TEXT NOT NULL,
  whole    INTEGER NOT NULL, -- a file or part of one, not a record
  identity TEXT NOT NULL,    -- names a record of a file, so that it is kept once
  key_of   TEXT NOT NULL,    -- JSON: the table and its key columns
  key      TEXT NOT NULL,
  again    INTEGER NOT NULL,
  body     TEXT NOT NULL,    -- an unreadable file's name in spool/
  place    BLOB,             -- JSON: where parsing it stopped
  batch    BLOB NOT NULL,
  retry    INTEGER           -- 0 once asked for; then the number of its job
) STRICT;
CREATE UNIQUE INDEX aside_once ON aside (task, sender, stage, identity) WHERE identity != '';
CREATE INDEX aside_by_key ON aside (task, sender, stage, key) WHERE key != '';
CREATE INDEX aside_to_retry ON aside (task, sender, retry) WHERE retry IS NOT NULL;
CREATE INDEX aside_again ON aside (task) WHERE again;

-- What a command has asked of the running node. The command removes its row, and
-- one that it has stopped renewing lapses.
CREATE TABLE requests (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  renewed INTEGER NOT NULL,
  request BLOB NOT NULL, -- JSON
  reply   BLOB           -- JSON
) STRICT;

CREATE TABLE counters (
  name  TEXT PRIMARY KEY,
  value INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The task log. The oldest events go once the newest "upto" is far enough past theirs.
CREATE TABLE log (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  time    INTEGER NOT NULL,
  action  TEXT NOT NULL,
  task    TEXT NOT NULL,
  peer    TEXT NOT NULL,
  event   TEXT NOT NULL,
  epoch   INTEGER NOT NULL,
  seq     INTEGER NOT NULL,
  bytes   INTEGER NOT NULL,
  aside   INTEGER NOT NULL,
  upto    INTEGER NOT NULL, -- the bytes ever logged, through this event
  detail  TEXT NOT NULL,
  receipt BLOB,             -- the signed packet, with a NUL for its header's padding
  steps   TEXT NOT NULL,    -- JSON: each stage's size and time
  items   TEXT NOT NULL     -- a line for each file or table: quoted name, version, size, end, rows, flags
) STRICT;
CREATE INDEX log_by_event ON log (event);
