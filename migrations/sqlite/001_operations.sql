-- One row: the schema's version, the oldest version whose programs can use it,
-- and the random value that keys every operation's ID.
CREATE TABLE sekali_schema (
    only_row       INTEGER PRIMARY KEY CHECK (only_row = 1),
    version        INTEGER NOT NULL,
    oldest_version INTEGER NOT NULL,
    installation   BLOB    NOT NULL
) STRICT;
INSERT INTO sekali_schema VALUES (1, 1, 1, randomblob(16));

-- Times are microseconds since 1970, in UTC. Payloads come last, so that reading
-- the other columns does not walk through them.
CREATE TABLE sekali_operations (
    bucket        INTEGER NOT NULL,
    id            BLOB    NOT NULL,
    version       INTEGER NOT NULL,
    owner         INTEGER NOT NULL,
    retention     INTEGER NOT NULL, -- Nanoseconds. The greatest value is for ever.
    created_at    INTEGER NOT NULL,
    deadline      INTEGER,
    settled_at    INTEGER,
    expires_at    INTEGER,
    check_at      INTEGER,
    dispatch_at   INTEGER,
    hook_at       INTEGER,
    attempt       INTEGER NOT NULL,
    holds_subject INTEGER NOT NULL,
    kind          TEXT    NOT NULL,
    status        TEXT    NOT NULL,
    review        TEXT    NOT NULL,
    scope         TEXT    NOT NULL,
    key           TEXT    NOT NULL,
    key_path      TEXT    NOT NULL,
    subject       TEXT    NOT NULL,
    provider_id   TEXT    NOT NULL,
    fingerprint   BLOB    NOT NULL,
    notes         BLOB,
    request       BLOB,
    result        BLOB,
    PRIMARY KEY (bucket, id)
) STRICT;

CREATE INDEX sekali_check    ON sekali_operations (kind, check_at)    WHERE check_at IS NOT NULL;
CREATE INDEX sekali_dispatch ON sekali_operations (kind, dispatch_at) WHERE dispatch_at IS NOT NULL;
CREATE INDEX sekali_hook     ON sekali_operations (kind, hook_at)     WHERE hook_at IS NOT NULL;
CREATE INDEX sekali_expiry   ON sekali_operations (expires_at)        WHERE expires_at IS NOT NULL;
CREATE INDEX sekali_flagged  ON sekali_operations (bucket, id)        WHERE review <> '';
CREATE INDEX sekali_subject  ON sekali_operations (subject, bucket, id) WHERE subject <> '';
CREATE INDEX sekali_provider ON sekali_operations (provider_id)       WHERE provider_id <> '';
CREATE UNIQUE INDEX sekali_exclusive ON sekali_operations (subject, scope) WHERE holds_subject;

-- For searches.
CREATE INDEX sekali_status   ON sekali_operations (status, bucket, id)
    WHERE status <> 'committed' AND status <> 'in-flight' AND status <> 'preparing';
CREATE INDEX sekali_created  ON sekali_operations (created_at);
