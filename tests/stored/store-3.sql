PRAGMA user_version = 3;
BEGIN TRANSACTION;
CREATE TABLE alerts (id TEXT PRIMARY KEY, series TEXT, animal TEXT, wall REAL, uptime REAL, payload TEXT);
CREATE TABLE messages (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL,
        payload TEXT NOT NULL,
        delivered INTEGER NOT NULL DEFAULT 0
    , routine INTEGER NOT NULL DEFAULT 0, uptime REAL NOT NULL DEFAULT 0, checksum INTEGER NOT NULL DEFAULT 0);
INSERT INTO "messages" VALUES(1,'edgekit/farm/barn-1/a/event','{"schema":1,"id":"08b8b025854e4a3ea2c3bdf4b827a031","revision":1,"epoch":"939a82dd","seq":1,"time":"2027-01-02T12:17:40.703Z","clock_synced":false,"site":"farm","device":"barn-1","camera":"a","kind":"udder","model":{"name":"udder","digest":"9f2c41d07be3","precision":"int8","backend":"cpu","reason":"default"},"animal":{"scheme":"std.iso.11785","id":"982000001000001"},"herd_number":null,"identity":"reader","measures":{"temp_max_c":36.2},"quality":{"usable":true,"reason":null},"image":null,"camera_faults":[]}',0,0,1.32960139999340754002e-02,81739845);
INSERT INTO "messages" VALUES(2,'edgekit/farm/barn-1/a/event','{"schema":1,"id":"29d6ba7efa6a44869ab7539ba332634e","revision":1,"epoch":"939a82dd","seq":2,"time":"2027-01-02T12:19:20.703Z","clock_synced":false,"site":"farm","device":"barn-1","camera":"a","kind":"udder","model":{"name":"udder","digest":"9f2c41d07be3","precision":"int8","backend":"cpu","reason":"default"},"animal":null,"herd_number":null,"identity":"no_read","measures":{"temp_max_c":35.1},"quality":{"usable":true,"reason":null},"image":null,"camera_faults":[]}',0,0,1.33689140020578633993e-02,2761619417);
CREATE TABLE passages (
        id TEXT PRIMARY KEY, camera TEXT, timeline TEXT, first REAL, last REAL, alone INTEGER,
        wall REAL, trust INTEGER, uptime REAL, payload TEXT
    );
INSERT INTO "passages" VALUES('08b8b025854e4a3ea2c3bdf4b827a031','a','sample',10.0,15.0,1,1798892260.703,1,1.26029140010359697043e-02,'{"schema":1,"id":"08b8b025854e4a3ea2c3bdf4b827a031","revision":1,"epoch":"","seq":0,"time":"2027-01-02T12:17:40.703Z","clock_synced":false,"site":"farm","device":"barn-1","camera":"a","kind":"udder","model":{"name":"udder","digest":"9f2c41d07be3","precision":"int8","backend":"cpu","reason":"default"},"animal":{"scheme":"std.iso.11785","id":"982000001000001"},"herd_number":null,"identity":"reader","measures":{"temp_max_c":36.2},"quality":{"usable":true,"reason":null},"image":null,"camera_faults":[]}');
INSERT INTO "passages" VALUES('29d6ba7efa6a44869ab7539ba332634e','a','sample',110.0,115.0,1,1798892360.703,1,1.30835750023834407329e-02,'{"schema":1,"id":"29d6ba7efa6a44869ab7539ba332634e","revision":1,"epoch":"","seq":0,"time":"2027-01-02T12:19:20.703Z","clock_synced":false,"site":"farm","device":"barn-1","camera":"a","kind":"udder","model":{"name":"udder","digest":"9f2c41d07be3","precision":"int8","backend":"cpu","reason":"default"},"animal":null,"herd_number":null,"identity":"no_read","measures":{"temp_max_c":35.1},"quality":{"usable":true,"reason":null},"image":null,"camera_faults":[]}');
CREATE TABLE reads (
        camera TEXT, timeline TEXT, first REAL, last REAL, scheme TEXT, tag TEXT, source TEXT, visit INTEGER,
        offset REAL, trust INTEGER, uptime REAL
    );
INSERT INTO "reads" VALUES('a','sample',12.0,12.0,'std.iso.11785','982000001000001','reader',0,NULL,1,1.24733400007244199514e-02);
CREATE TABLE store (epoch TEXT NOT NULL, uptime REAL NOT NULL DEFAULT 0, lost INTEGER NOT NULL DEFAULT 0);
INSERT INTO "store" VALUES('939a82dd',1.33845570017001591622e-02,0);
CREATE TABLE visits (
        id TEXT PRIMARY KEY, series TEXT, animal TEXT, wall REAL, value REAL, usual REAL,
        adjusted REAL, score REAL, uptime REAL, payload TEXT
    );
INSERT INTO "visits" VALUES('08b8b025854e4a3ea2c3bdf4b827a031','a/temp_max_c','std.iso.11785:982000001000001',1798892260.703,36.2,NULL,NULL,NULL,1.29969750014424789696e-02,'{"schema":1,"id":"08b8b025854e4a3ea2c3bdf4b827a031","revision":1,"epoch":"","seq":0,"time":"2027-01-02T12:17:40.703Z","clock_synced":false,"site":"farm","device":"barn-1","camera":"a","kind":"udder","model":{"name":"udder","digest":"9f2c41d07be3","precision":"int8","backend":"cpu","reason":"default"},"animal":{"scheme":"std.iso.11785","id":"982000001000001"},"herd_number":null,"identity":"reader","measures":{"temp_max_c":36.2},"quality":{"usable":true,"reason":null},"image":null,"camera_faults":[]}');
CREATE INDEX undelivered ON messages (topic, seq) WHERE NOT delivered;
CREATE INDEX expendable ON messages (delivered DESC, routine DESC);
CREATE INDEX passages_in_time ON passages (camera, timeline, last, first);
CREATE INDEX reads_in_time ON reads (camera, timeline, last, first);
CREATE INDEX visits_of_herd ON visits (series, wall);
CREATE INDEX visits_of_animal ON visits (series, animal, wall);
CREATE INDEX visits_to_judge ON visits (wall) WHERE payload NOT NULL;
CREATE INDEX messages_in_time ON messages (
        json_extract(payload, '$.kind'), json_extract(payload, '$.camera'), json_extract(payload, '$.time')
    ) WHERE json_valid(payload);
CREATE INDEX records_by_id ON messages (json_extract(payload, '$.id'))
        WHERE NOT routine AND json_valid(payload);
CREATE INDEX records_by_animal ON messages (json_extract(payload, '$.animal.id'))
        WHERE NOT routine AND json_valid(payload);
CREATE INDEX records_by_number ON messages (json_extract(payload, '$.herd_number'))
        WHERE NOT routine AND json_valid(payload);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('messages',2);
COMMIT;
