CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY,
    summary TEXT NOT NULL,
    plan TEXT
);

CREATE TABLE IF NOT EXISTS candidates (
    run TEXT NOT NULL,
    id TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, id)
);

-- The episode is last and apart, so that reading scores does not read it.
CREATE TABLE IF NOT EXISTS outcomes (
    run TEXT NOT NULL,
    candidate TEXT NOT NULL,
    stage TEXT NOT NULL,
    outcome TEXT NOT NULL,
    episode TEXT
);
CREATE INDEX IF NOT EXISTS outcomes_of ON outcomes (run, candidate);

CREATE TABLE IF NOT EXISTS receipts (
    run TEXT,
    receipt TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS receipts_of ON receipts (run);

CREATE TABLE IF NOT EXISTS leases (
    name TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
