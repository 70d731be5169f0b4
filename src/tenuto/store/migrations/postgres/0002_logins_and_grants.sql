-- The names of the secrets that a key is granted, with a space between each two.
ALTER TABLE keys ADD COLUMN secrets TEXT NOT NULL DEFAULT '';

-- Tokens that were logged out. A row is of no more use once its token has expired.
CREATE TABLE logouts (
    token_hash TEXT PRIMARY KEY,
    expires    BIGINT NOT NULL
);
