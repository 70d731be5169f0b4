-- The names of the secrets that a key is granted, with a space between each two.
ALTER TABLE keys ADD COLUMN secrets TEXT NOT NULL DEFAULT '';
-- A scoped key's labels, as JSON.
ALTER TABLE keys ADD COLUMN labels TEXT NOT NULL DEFAULT '{}';

-- Tokens that were logged out. A row is of no more use once its token has expired.
CREATE TABLE logouts (
    token_hash TEXT PRIMARY KEY,
    expires    BIGINT NOT NULL
);

-- Removing a run also removes the definition and the files that nothing else uses.
ALTER TABLE executions ADD COLUMN definition TEXT;
-- By pattern, since PostgreSQL will not read JSON that holds a NUL.
UPDATE executions
SET definition = substring(convert_from(body, 'UTF8') FROM '"definition": ?"([0-9a-f]+)"');
ALTER TABLE executions ALTER COLUMN definition SET NOT NULL;
CREATE INDEX executions_by_definition ON executions (definition);
CREATE INDEX media_uses_by_run ON media_uses (run_id);

-- Finds runs by label. A run's body holds its labels too.
CREATE TABLE labels (
    execution BIGINT NOT NULL,
    name      TEXT NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (execution, name)
);
CREATE INDEX labels_by_value ON labels (name, value, execution);

-- What earlier removals left behind.
DELETE FROM definitions WHERE hash NOT IN (SELECT hash FROM catalog)
    AND NOT EXISTS (SELECT 1 FROM executions WHERE definition = definitions.hash);
DELETE FROM media_uses WHERE NOT EXISTS (SELECT 1 FROM executions WHERE id = media_uses.run_id)
    AND NOT EXISTS (SELECT 1 FROM exchanges WHERE run_id = media_uses.run_id);
DELETE FROM media WHERE NOT EXISTS (SELECT 1 FROM media_uses WHERE hash = media.hash);

-- A turn outlasts its run, so it keeps the run's labels, as JSON, for an erasure to find it by.
ALTER TABLE exchanges ADD COLUMN labels TEXT NOT NULL DEFAULT '';

-- Erasures that have yet to finish. `body` is the request, or NULL once its rows are gone.
CREATE TABLE erasures (
    id   TEXT PRIMARY KEY,
    body BYTEA
);
