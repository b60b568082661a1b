INSERT INTO counters VALUES ('kept-1/move/mysql/new', 1);
