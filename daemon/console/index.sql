-- The console's index. After any change, raise LAYOUT in index.py, and it is built again.

-- `through` is the newest seq that is indexed or in the backlog; `oldest` is the journal's oldest defect.
CREATE TABLE source (journal TEXT, through INTEGER, oldest INTEGER);
CREATE TABLE backlog (after INTEGER PRIMARY KEY, through INTEGER);

-- A row for each defect event. `latest` is 0 once the defect has been reported again.
CREATE TABLE defects (
    seq INTEGER PRIMARY KEY, station TEXT, label TEXT, time TEXT, defect_id TEXT, acquisition INTEGER,
    frame INTEGER, chainage_m REAL, review TEXT DEFAULT 'unreviewed', latest INTEGER DEFAULT 1
);
CREATE INDEX by_time ON defects (time, station, label, review);
CREATE INDEX by_site ON defects (defect_id, station);
CREATE INDEX by_frame ON defects (acquisition, frame);
CREATE INDEX by_place ON defects (station, chainage_m, time, latest, review)
    WHERE chainage_m IS NOT NULL AND latest AND review != 'rejected';

-- Counts and the filters' choices, without a scan.
CREATE TABLE tally (station TEXT, label TEXT, review TEXT, n INTEGER, PRIMARY KEY (station, label, review));

-- How far each acquisition's judged frames reach in each period, and the stretches that were not judged.
CREATE TABLE runs (
    station TEXT, period TEXT, acquisition INTEGER, from_m REAL, to_m REAL,
    PRIMARY KEY (station, period, acquisition)
) WITHOUT ROWID;
CREATE TABLE stretches (
    seq INTEGER, station TEXT, from_m REAL, to_m REAL, reason TEXT, time TEXT,
    PRIMARY KEY (station, from_m, seq)
) WITHOUT ROWID;

CREATE TRIGGER added AFTER INSERT ON defects BEGIN
    INSERT INTO tally VALUES (new.station, new.label, new.review, 1)
        ON CONFLICT (station, label, review) DO UPDATE SET n = n + 1;
END;

-- Events arrive in any order, so the new row may be the older of the two.
CREATE TRIGGER grown AFTER INSERT ON defects
WHEN EXISTS (SELECT 1 FROM defects WHERE defect_id = new.defect_id AND station = new.station AND seq != new.seq)
BEGIN
    UPDATE defects SET latest = 0 WHERE seq = coalesce(
        (SELECT new.seq FROM defects WHERE defect_id = new.defect_id AND station = new.station AND seq > new.seq),
        (SELECT max(seq) FROM defects WHERE defect_id = new.defect_id AND station = new.station AND seq < new.seq)
    );
END;

CREATE TRIGGER removed AFTER DELETE ON defects BEGIN
    UPDATE tally SET n = n - 1 WHERE (station, label, review) = (old.station, old.label, old.review);
END;

CREATE TRIGGER reviewed AFTER UPDATE OF review ON defects BEGIN
    UPDATE tally SET n = n - 1 WHERE (station, label, review) = (old.station, old.label, old.review);
    INSERT INTO tally VALUES (new.station, new.label, new.review, 1)
        ON CONFLICT (station, label, review) DO UPDATE SET n = n + 1;
END;
