DROP TABLE doubts_heal_v1;
DROP TABLE doubts_unhealed_v1;
DROP TABLE audits_v1;
DROP TABLE audit_tables_v1;
DROP TABLE repairs_v1;
CREATE TABLE doubts_heal_v1 (id INTEGER PRIMARY KEY);
CREATE TABLE doubts_unhealed_v1 (
	id INTEGER NOT NULL, recipient TEXT NOT NULL, latest INTEGER NOT NULL, final INTEGER NOT NULL, reason TEXT NOT NULL,
	PRIMARY KEY (id, recipient));
CREATE TABLE audits_v1 (
	task TEXT NOT NULL, recipient TEXT NOT NULL, began INTEGER NOT NULL, underway INTEGER NOT NULL, ended INTEGER NOT NULL,
	failure TEXT NOT NULL, failed INTEGER NOT NULL,
	PRIMARY KEY (task, recipient));
CREATE TABLE audit_tables_v1 (
	task TEXT NOT NULL, recipient TEXT NOT NULL, tbl TEXT NOT NULL, compared INTEGER NOT NULL, audit INTEGER NOT NULL,
	missing INTEGER NOT NULL, extra INTEGER NOT NULL, different INTEGER NOT NULL, skipped TEXT NOT NULL,
	PRIMARY KEY (task, recipient, tbl));
CREATE TABLE repairs_v1 (
	task TEXT NOT NULL, recipient TEXT NOT NULL, audited INTEGER NOT NULL, healed INTEGER NOT NULL,
	PRIMARY KEY (task, recipient));
INSERT INTO doubts_v1 VALUES(1,'p','extract/postgres','','','','the slot was lost',1798227141796000,1798227141796001,0,'south');
INSERT INTO doubts_heal_v1 VALUES(1);
INSERT INTO doubts_unhealed_v1 VALUES(1,'north',1798227141796001,1,'it was sent a fresh copy');
INSERT INTO audits_v1 VALUES('p/postgres','north',1798227150000000,1,1798205550000000,'north does not answer',1798227210000000);
INSERT INTO audit_tables_v1 VALUES('p/postgres','north','orders',1798227151000000,1798227150000000,1,2,3,'');
INSERT INTO audit_tables_v1 VALUES('p/postgres','north','prices',1798227152000000,1798227150000000,0,0,0,'');
INSERT INTO audit_tables_v1 VALUES('p/postgres','north','scrap',1798227153000000,1798227150000000,0,0,0,'it has no key');
INSERT INTO repairs_v1 VALUES('p/postgres','north',7,100);
