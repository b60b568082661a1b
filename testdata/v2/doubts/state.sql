DROP TABLE doubts_v1;
BEGIN TRANSACTION;
CREATE TABLE doubts_v1 (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	pipeline TEXT NOT NULL, block TEXT NOT NULL, topic TEXT NOT NULL, tbl TEXT NOT NULL, file TEXT NOT NULL, reason TEXT NOT NULL,
	since INTEGER NOT NULL, latest INTEGER NOT NULL, dismissed INTEGER NOT NULL DEFAULT 0, equal TEXT NOT NULL DEFAULT '');
INSERT INTO doubts_v1 VALUES(1,'p','extract/sqlite','','own','','it has been without its triggers, so it is copied again; a copy removes no rows, and xflow verify --repair removes any that the source no longer has',1798206390332495,1798206390332495,0,'');
INSERT INTO doubts_v1 VALUES(2,'p','extract/sqlite','','seeded','','it has been without its triggers, so it is copied again; a copy removes no rows, and xflow verify --repair removes any that the source no longer has',1798206390412661,1798206390412661,0,'');
COMMIT;
