-- One row: the schema's version, the oldest version whose programs can use it,
-- and the random value that keys every operation's ID.
CREATE TABLE sekali_schema (
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version        integer NOT NULL,
    oldest_version integer NOT NULL,
    installation   bytea   NOT NULL
);
INSERT INTO sekali_schema (version, oldest_version, installation)
VALUES (1, 1, uuid_send(gen_random_uuid()));

-- Columns of fixed width come first, widest first, which leaves no padding.
-- Payloads are bytes because jsonb would not give the same bytes back.
CREATE TABLE sekali_operations (
    id            uuid        NOT NULL,
    version       bigint      NOT NULL,
    owner         bigint      NOT NULL,
    retention     bigint      NOT NULL, -- Nanoseconds. The greatest value is for ever.
    created_at    timestamptz NOT NULL,
    deadline      timestamptz,
    settled_at    timestamptz,
    expires_at    timestamptz,
    check_at      timestamptz,
    dispatch_at   timestamptz,
    hook_at       timestamptz,
    attempt       integer     NOT NULL,
    bucket        smallint    NOT NULL,
    holds_subject boolean     NOT NULL,
    kind          text COLLATE "C" NOT NULL,
    status        text COLLATE "C" NOT NULL,
    review        text COLLATE "C" NOT NULL,
    scope         text COLLATE "C" NOT NULL,
    key           text COLLATE "C" NOT NULL,
    key_path      text COLLATE "C" NOT NULL,
    subject       text COLLATE "C" NOT NULL,
    provider_id   text COLLATE "C" NOT NULL,
    fingerprint   bytea       NOT NULL,
    notes         bytea,
    request       bytea,
    result        bytea,
    PRIMARY KEY (bucket, id)
);

CREATE INDEX sekali_check    ON sekali_operations (kind, check_at)    WHERE check_at IS NOT NULL;
CREATE INDEX sekali_dispatch ON sekali_operations (kind, dispatch_at) WHERE dispatch_at IS NOT NULL;
CREATE INDEX sekali_hook     ON sekali_operations (kind, hook_at)     WHERE hook_at IS NOT NULL;
CREATE INDEX sekali_expiry   ON sekali_operations (expires_at)        WHERE expires_at IS NOT NULL;
CREATE INDEX sekali_flagged  ON sekali_operations (bucket, id)        WHERE review <> '';
CREATE INDEX sekali_subject  ON sekali_operations (subject)           WHERE subject <> '';
CREATE INDEX sekali_provider ON sekali_operations (provider_id)       WHERE provider_id <> '';
CREATE UNIQUE INDEX sekali_exclusive ON sekali_operations (subject, scope, bucket) WHERE holds_subject;

-- For searches. A call that simply succeeds adds no entry to either.
CREATE INDEX sekali_status   ON sekali_operations (status, bucket, id)
    WHERE status <> 'committed' AND status <> 'in-flight' AND status <> 'preparing';
CREATE INDEX sekali_created  ON sekali_operations USING brin (created_at);
