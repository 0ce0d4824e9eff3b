-- ADD COLUMN would read every row of a STRICT table while it holds the write lock.
-- This makes the same edit to the table's definition without that, as SQLite's page on
-- ALTER TABLE describes. The sqlite3 program needs ".dbconfig defensive off" for it.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, 'PRIMARY KEY (bucket, id)',
    'reversed_at   INTEGER,
    reference_form TEXT   NOT NULL DEFAULT '''',
    metadata      BLOB,
    PRIMARY KEY (bucket, id)')
WHERE type = 'table' AND name = 'sekali_operations';
PRAGMA writable_schema = RESET;

-- The latest recovery, and which database this is, as JSON. It is empty until a store
-- has opened the database. This statement also makes other connections see the edit.
ALTER TABLE sekali_schema ADD COLUMN recovery TEXT NOT NULL DEFAULT '';

-- This fails if the edit did not take.
UPDATE sekali_schema SET version = 2
WHERE NOT EXISTS (SELECT reversed_at, reference_form, metadata FROM sekali_operations LIMIT 0);
