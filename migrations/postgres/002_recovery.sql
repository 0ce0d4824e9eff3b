-- No row is read or rewritten. Calls queue behind the wait for each lock, so that
-- wait is short, but longer than the second after which an autovacuum gives way.
SET LOCAL lock_timeout = '2s';

-- The latest recovery, and which database this is, as JSON. It is empty until a
-- store has opened the database.
ALTER TABLE sekali_schema ADD COLUMN recovery text NOT NULL DEFAULT '';

-- An application may only read sekali_schema. This function lets any role that can
-- update operations replace that one column, if it still holds the old text.
DO $do$
DECLARE
    home regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = 'sekali_schema'::regclass);
BEGIN
    -- If the function is here already, an older dump was restored over this version's
    -- tables. An identity that fits no database makes the next store start a recovery.
    IF to_regproc(home || '.sekali_set_recovery') IS NOT NULL THEN
        UPDATE sekali_schema SET recovery = '{"identity":{"table":"replaced"}}';
    END IF;
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION %s.sekali_set_recovery(old_text text, new_text text) RETURNS boolean
         LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L',
        home, format(
        $$UPDATE %s.sekali_schema SET recovery = new_text
          WHERE recovery = old_text
          AND has_table_privilege(coalesce(nullif(current_setting('role'), 'none'), session_user), %L, 'UPDATE')
          RETURNING true$$,
        home, home || '.sekali_operations'));
END
$do$;

-- A list that is newest first reads every page that this index has yet to summarize.
DO $$ BEGIN
    ALTER INDEX sekali_created SET (autosummarize = on);
END $$;

-- These have no index, since building one would hold up every write. Citus sends a
-- statement's whole text to its workers, so this one needs a block of its own.
DO $$ BEGIN
    ALTER TABLE sekali_operations
        ADD COLUMN reversed_at    timestamptz,
        ADD COLUMN reference_form text COLLATE "C" NOT NULL DEFAULT '',
        ADD COLUMN metadata       bytea;
END $$;

-- Each operation leaves a dead row, and autovacuum's default pace falls behind
-- thousands a second. A limit that an administrator has set stays.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_class, unnest(reloptions) AS option
                   WHERE oid = 'sekali_operations'::regclass AND option LIKE 'autovacuum_vacuum_cost_limit=%') THEN
        ALTER TABLE sekali_operations SET (autovacuum_vacuum_cost_limit = 2000);
    END IF;
END $$;

-- The default method of compression takes most of the time of a large payload's write.
-- Stored values stay as they are. PostgreSQL 13 has no other method, and a build may lack it.
DO $$ BEGIN
    EXECUTE 'ALTER TABLE sekali_operations ALTER request SET COMPRESSION lz4, ALTER result SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
    NULL;
END $$;

UPDATE sekali_schema SET version = 2;
