PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE `xflow_positions_v1` (
  `id` VARCHAR(32) NOT NULL,
  `pipeline` TEXT,
  `block` TEXT,
  `stream` TEXT,
  `epoch` INTEGER,
  `seq` INTEGER,
  `outline` VARCHAR(32),
  `aside` BLOB,
  PRIMARY KEY (`id`)
);
INSERT INTO xflow_positions_v1 VALUES('240d4d6b53c793199a255ab97eef1e19','test','test','s',1,1,'3fa5da00abb8663c929d5e7537ded2ba',X'');
CREATE TABLE `xflow_appended_v1` (
  `target` VARCHAR(32) NOT NULL,
  `file` VARCHAR(32) NOT NULL,
  `first_row` INTEGER NOT NULL,
  `last_row` INTEGER,
  PRIMARY KEY (`target`, `file`, `first_row`)
);
CREATE TABLE `xflow_names_v1` (
  `feed` VARCHAR(32) NOT NULL,
  `target` VARCHAR(32) NOT NULL,
  `source` BLOB,
  PRIMARY KEY (`feed`, `target`)
);
INSERT INTO xflow_names_v1 VALUES('9282d38602e570297f323e81ad24cea3','9a3616dcd8bba762f4b0414e0e4a3e7f',CAST('{"found":"own","sources":["9a3616dcd8bba762f4b0414e0e4a3e7f"]}' AS BLOB));
INSERT INTO xflow_names_v1 VALUES('943f5fc6a8b37dab38050469e37a8eb3','9a3616dcd8bba762f4b0414e0e4a3e7f',X'70');
INSERT INTO xflow_names_v1 VALUES('9282d38602e570297f323e81ad24cea3','5fb6526ed57d24d42814dce7d26e6987',CAST('{"found":"own","sources":["5fb6526ed57d24d42814dce7d26e6987"]}' AS BLOB));
INSERT INTO xflow_names_v1 VALUES('943f5fc6a8b37dab38050469e37a8eb3','5fb6526ed57d24d42814dce7d26e6987',X'74');
CREATE TABLE `xflow_schemas_v1` (
  `block` VARCHAR(32) NOT NULL,
  `id` VARCHAR(32) NOT NULL,
  `state` BLOB,
  PRIMARY KEY (`block`, `id`)
);
INSERT INTO xflow_schemas_v1 VALUES('8a1616767b99ab73f5fc4b2adf108e49','75d0e4a42054998e99e34cca8382f533',CAST('{"table":"p","copied":true,"begun":true,"items":[{"kind":"unique constraint","at":1,"name":"one","done":true}],"description":{"version":1,"table":{"engine":"sqlite","name":"p","origin":"p","columns":[{"name":"id","origin":"id","type":{"kind":"int","bits":64}},{"name":"code","origin":"code","type":{"kind":"int","bits":64}}],"indexes":[{"primary":true,"unique":true,"constraint":true,"parts":[{"column":"id"}]},{"name":"one","unique":true,"constraint":true,"parts":[{"column":"code"}]}]}}}' AS BLOB));
INSERT INTO xflow_schemas_v1 VALUES('8a1616767b99ab73f5fc4b2adf108e49','1b0fec6ec382f550ec23db35fff1a2de',CAST('{"table":"t","copied":true,"begun":true,"items":[{"kind":"index","at":1,"name":"by_n","done":true},{"kind":"check","at":0,"name":"few","done":true},{"kind":"foreign key","at":0,"name":"up"}],"description":{"version":1,"table":{"engine":"sqlite","name":"t","origin":"t","columns":[{"name":"id","origin":"id","type":{"kind":"int","bits":64}},{"name":"p","origin":"p","type":{"kind":"int","bits":64}},{"name":"n","origin":"n","type":{"kind":"int","bits":64}}],"checks":[{"name":"few","expr":{"op":"\u003c","args":[{"op":"column","value":"n"},{"op":"number","value":"9"}]}}],"indexes":[{"primary":true,"unique":true,"constraint":true,"parts":[{"column":"id"}]},{"name":"by_n","parts":[{"column":"n"}]}],"foreign_keys":[{"name":"up","columns":["p"],"parent":"p","to":["id"]}]}}}' AS BLOB));
CREATE TABLE `p` (
  /* made by xflow 75d0e4a42054998e99e34cca8382f533 */ `id` INT NOT NULL,
  `code` INT,
  PRIMARY KEY (`id`)
);
INSERT INTO p VALUES(1,10);
INSERT INTO p VALUES(2,20);
CREATE TABLE `t` (
  /* made by xflow 1b0fec6ec382f550ec23db35fff1a2de */ `id` INT NOT NULL,
  `p` INT,
  `n` INT,
  PRIMARY KEY (`id`),
  CONSTRAINT `few` CHECK (`n` < 9)
);
INSERT INTO t VALUES(1,1,1);
INSERT INTO t VALUES(2,2,2);
INSERT INTO t VALUES(3,7,3);
CREATE UNIQUE INDEX `one` ON `p` (`code`);
CREATE INDEX `by_n` ON `t` (`n`);
COMMIT;
