DROP TABLE doubts_behind_v1;
CREATE TABLE doubts_behind_v1 (id INTEGER PRIMARY KEY);
INSERT INTO doubts_behind_v1 VALUES(2);
